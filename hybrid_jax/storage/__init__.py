"""Run folders: their records, checkpoints, metrics and formats."""

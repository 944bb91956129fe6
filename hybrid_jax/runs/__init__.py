"""Whole runs: the compiled program, the host loop around it, run folders and reports."""

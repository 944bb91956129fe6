"""From a language model's answers to a guide: prompts, plans, vetting and tables."""

"""Using stored runs: evaluation, agents, reports and plots."""

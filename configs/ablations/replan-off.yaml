# No replanning.
period: 0
budget: 0

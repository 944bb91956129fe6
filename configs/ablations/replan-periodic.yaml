# Periodic replanning alone.
budget: 0

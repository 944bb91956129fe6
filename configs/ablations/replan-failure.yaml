# Failure replanning alone.
period: 0

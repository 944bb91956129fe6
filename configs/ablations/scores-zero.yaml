# The plan's stage with no scores.
scores: zero

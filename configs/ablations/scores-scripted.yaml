# Scores linear in distance.
scores: scripted

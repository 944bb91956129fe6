# No LLM at all: a random plan that passes the check, and scores linear in distance.
plans: random
scores: scripted

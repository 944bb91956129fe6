# Subgoal source: shortest plans.
plans: scripted

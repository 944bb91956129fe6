# Subgoal source: the guide's plans backwards.
plans: reversed

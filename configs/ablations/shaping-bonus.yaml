# A plain bonus for each subgoal.
shaping: bonus

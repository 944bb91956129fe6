# Invariant shaping without the horizon warm-up.
horizon: 1

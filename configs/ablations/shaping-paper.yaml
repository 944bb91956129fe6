# The paper's shaping rule.
shaping: paper

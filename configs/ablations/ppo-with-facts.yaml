# No shaping and no embedding; the policy is shown the caption's facts.
shaping: off
embedding_size: 0
show_facts: true

# No shaping and no embedding; the policy is shown the caption's facts.
shaping: off
embedding_size: 0
show_facts: true
# Plain PPO's tuned settings.
rollout: 32
epochs: 2
shared: false
gae_lambda: 0.95
entropy: 0.06

"""All that leans on the internals of XLA. It changes how fast a run is, not what it computes."""

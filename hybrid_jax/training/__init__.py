"""The compiled program of a run, its sharding over devices, and the host loop around it."""

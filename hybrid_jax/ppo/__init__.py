"""PPO with GAE in plain JAX. It imports nothing from the rest of the library."""

"""BabyAI: missions and their verifier, on MiniGrid's rules."""

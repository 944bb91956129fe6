"""Talking to a language model: the protocol, clients, the answer cache, and reading replies."""

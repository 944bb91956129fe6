"""Host code: asking a language model, and turning its answers into a guide."""

# The LLM's done flags.
oracle: llm

# Another LLM. First: hybrid-jax precompute --env MiniGrid-DoorKey-8x8-v0 --llm ollama:qwen2.5:14b --out guides/qwen
env: MiniGrid-DoorKey-8x8-v0
seeds: 8
guide: guides/qwen

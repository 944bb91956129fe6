"""How many steps a task gets when `steps` is not set. docs/tasks.md gives what each reaches."""

import re

from hybrid_jax.config import Config

# The first pattern that is found in the id applies.
BUDGETS = (("", 100_000),)


def with_budget(config: Config) -> Config:
    steps = next(steps for pattern, steps in BUDGETS if re.search(pattern, config.env))
    return config.replace(steps=config.steps or steps)

"""MiniGrid's tasks in JAX, and facts about their states. Knows no language model and no learner."""

from typing import TYPE_CHECKING

from hybrid_envs.captions import Caption
from hybrid_envs.checklist import Checklist
from hybrid_envs.families import IDS, family_of

if TYPE_CHECKING:
    from hybrid_envs.navix_env import MiniGridEnv

__all__ = ["IDS", "Caption", "Checklist", "make"]


def make(env_id: str, layouts: int = 2048) -> "MiniGridEnv":
    """A `navix.Environment` equal to Farama's `env_id`, reset from a pool of `layouts` layouts."""
    family_of(env_id)
    from hybrid_envs import navix_env  # importing navix takes seconds

    return navix_env.make(env_id, layouts)

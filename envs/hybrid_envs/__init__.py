"""MiniGrid's tasks in JAX, and facts about their states. Knows no language model and no learner."""

from typing import Any

from hybrid_envs.captions import Caption
from hybrid_envs.checklist import Checklist
from hybrid_envs.minigrid.families import IDS, family_of, is_navix

__all__ = ["IDS", "Caption", "Checklist", "make"]


def make(env_id: str, layouts: int = 2048) -> Any:
    """A `navix.Environment` equal to Farama's `env_id`, reset from a pool of `layouts` layouts.

    A `Navix-*` id gives navix's own, except that `drop` neither wins nor kills.
    """
    # Importing navix takes seconds, and training on MiniGrid's ids does without it.
    if is_navix(env_id):
        from hybrid_envs.adapters.navix_task import with_safe_drop

        return with_safe_drop(env_id)
    family_of(env_id)
    from hybrid_envs.adapters import navix_env

    return navix_env.make(env_id, layouts)

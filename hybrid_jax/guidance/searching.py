"""Following a plan for a policy that has to search for what the plan is about.

Were Φ to follow the true place alone, searching any one place would lose on average, and the
warm-up would teach the policy to stay where it is.
"""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int

from hybrid_envs.captions import Caption, Searcher
from hybrid_jax.guidance.guided import Guided, ShapingSettings
from hybrid_jax.guidance.pointer import PointerEvents, Progress


class Search(Progress):
    guess: Int[Array, ""]  # the one that the plan is followed for


class Searching(Guided):
    """The plan is followed for the open guess on which the agent has come furthest.

    Φ = (places ruled out + Φ of that guess) / places.
    """

    captioner: Searcher = struct.field(pytree_node=False)

    @property
    def _for_one(self) -> Guided:
        return Guided(self.task, self.guide, self.oracle, self.captioner, self.form)

    def first_progress(self, env: Any) -> Search:
        ruled_out = self.captioner.guesses(self.task, env).ruled_out
        guessed = jax.vmap(self.captioner.as_guessed, (None, 0))(env, jnp.arange(ruled_out.size))
        each = jax.vmap(self._for_one.first_progress)(guessed)
        guess = jnp.argmax(jnp.where(ruled_out, -1, each.potential))
        search = Search(**vars(jax.tree.map(lambda leaf: leaf[guess], each)), guess=guess)
        return search.replace(potential=self.potential(env, search))

    def follow(  # type: ignore[override]
        self, progress: Search, env: Any, settings: ShapingSettings
    ) -> tuple[Search, PointerEvents]:
        guessed, fresh = self.captioner.as_guessed(env, progress.guess), self.first_progress(env)
        kept: Any
        kept, events = self._for_one.follow(progress, guessed, settings)
        kept = kept.replace(potential=self.potential(env, kept))
        is_wrong = self.captioner.guesses(self.task, env).ruled_out[progress.guess]
        # Only for a gain, so that no step of a plan is punished by a change of guess.
        moves = is_wrong | ((fresh.guess != progress.guess) & (fresh.potential > kept.potential))
        after = jax.tree.map(lambda new, old: jnp.where(moves, new, old), fresh, kept)
        after = after.replace(potential=self.potential(env, after, settings.trust))
        return after, events.replace(replanned=events.replanned | moves)

    def caption(self, env: Any, progress: Search) -> tuple[Int[Array, ""], Caption]:  # type: ignore[override]
        return self._for_one.caption(self.captioner.as_guessed(env, progress.guess), progress)

    def potential(self, env: Any, progress: Search, trust: Any = 1.0) -> Float[Array, ""]:  # type: ignore[override]
        ruled_out, weights = self.captioner.guesses(self.task, env)
        return (
            (weights * ruled_out).sum() + super().potential(env, progress, trust)
        ) / weights.sum()

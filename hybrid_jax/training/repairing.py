"""Repairing each seed's guide from its own experience, on the host between stretches."""

import dataclasses

import jax
import numpy as np

from hybrid_jax.authoring.advice import Adviser, with_advice
from hybrid_jax.authoring.belief_file import believed_by_milestone
from hybrid_jax.authoring.belief_tables import with_plan
from hybrid_jax.authoring.beliefs import Beliefs
from hybrid_jax.authoring.chaining import chain, in_words, stalls
from hybrid_jax.authoring.weighing import Knowledge, weigh
from hybrid_jax.ppo.rollout import take
from hybrid_jax.storage.metrics import Row
from hybrid_jax.storage.versions import Version
from hybrid_jax.training.placement import Placement
from hybrid_jax.training.program import Learned, RunState


def _described(knowledge: Knowledge, number: int, advice: np.ndarray | None = None) -> Version:
    milestones = np.array(knowledge.beliefs.names.milestones, object)
    believed = believed_by_milestone(knowledge.beliefs)
    return {
        "version": number,
        "plan": in_words(chain(knowledge), knowledge.beliefs),
        "stalled": milestones[stalls(knowledge) > 0].tolist(),
        "advice": {
            name: [step for step in milestones[steps] if step != name]
            for name, steps in zip(milestones, () if advice is None else advice, strict=False)
            if steps.any()
        },
        "beliefs": {name: row for name, row in believed.items() if row},
    }


@dataclasses.dataclass
class Repairer:
    """Makes each lane's next guide from the first beliefs and that lane's state, and nothing else.

    So a resumed run, which has the same state, makes the same repairs.
    """

    prior: Beliefs
    lanes: list[Row]
    adviser: Adviser | None = None

    def first_versions(self) -> list[Version]:
        first = _described(Knowledge.untested(self.prior), 0)
        return [{"lane": i, **lane, "step": 0, **first} for i, lane in enumerate(self.lanes)]

    def repair(
        self, state: RunState, placement: Placement, step: int
    ) -> tuple[RunState, list[Version]]:
        """The state with its guides repaired, and a description of each one that has changed."""
        learned, trust = placement.fetch((state.learned, state.trust))
        results = [self._repair_one(take(learned, i)) for i in range(len(self.lanes))]
        versions = [
            {"lane": i, **self.lanes[i], "step": step, **about}
            for i, (_, about) in enumerate(results)
            if about
        ]
        stages = learned.guide.recipes.repeats
        learned = jax.tree.map(lambda *rows: np.stack(rows), *(each for each, _ in results))
        # Progress through other stages is not comparable, so the wait for a gain starts again.
        restarts = (learned.guide.recipes.repeats != stages).any(axis=1) & (trust.idle <= 1)
        trust = jax.tree.map(lambda number: np.where(restarts, np.float32(0), number), trust)
        learned, trust = placement.spread((learned, trust))
        return state.replace(learned=learned, trust=trust), versions

    def _knowledge(self, learned: Learned) -> Knowledge:
        prior = with_advice(self.prior, np.asarray(learned.advice))
        return weigh(prior, learned.evidence, learned.guide.recipes)

    def _repair_one(self, learned: Learned) -> tuple[Learned, Version | None]:
        knowledge, advice = self._knowledge(learned), np.asarray(learned.advice)
        if self.adviser:
            advice = self.adviser.on_stalls(knowledge, advice)
        if is_newly_advised := not np.array_equal(advice, learned.advice):
            learned = learned.replace(advice=advice)
            knowledge = self._knowledge(learned)
        assert learned.guide.recipes is not None
        plan, number = chain(knowledge), int(learned.guide.recipes.version)
        same = jax.tree.map(np.array_equal, with_plan(learned.guide, plan, number), learned.guide)
        if jax.tree.all(same) and not is_newly_advised:
            return learned, None
        guide = with_plan(learned.guide, plan, number + 1)
        return learned.replace(guide=guide), _described(knowledge, number + 1, advice)

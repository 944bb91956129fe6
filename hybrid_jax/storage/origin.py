"""What ties a checkpoint and a guide to their run, so that another run's are noticed."""

import hashlib
import json
from typing import Any

import numpy as np

from hybrid_jax.authoring.belief_recording import BeliefRecording
from hybrid_jax.authoring.recording import AnyRecording

# These change the result by no more than rounding.
FREE_ON_RESUME = ("label", "checkpoint_seconds", "tensorboard", "backend")

type Origin = dict[str, Any]  # by name, plain values for all that decides a run's weights


def guide_digest(guide: AnyRecording | None) -> str | None:
    """A hash of what training reads of a guide. The layout of its files does not count."""
    if guide is None:
        return None
    if isinstance(guide, BeliefRecording):
        read = guide.model_dump(mode="json", include={"rows", "corrections", "scores"})
        return hashlib.sha256(json.dumps(read, sort_keys=True).encode()).hexdigest()
    content = [
        [[plan.task, plan.state, plan.trigger, plan.steps] for plan in guide.plans],
        guide.grounding,
        guide.scores.source,
        *(
            {name: [answer.value for answer in row] for name, row in answers.by_subgoal.items()}
            for answers in (guide.scores, guide.done)
        ),
        {phrase: np.asarray(row, float).tolist() for phrase, row in guide.embeddings.items()},
    ]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def origin_of(record: dict[str, Any], guide: AnyRecording | None) -> Origin:
    """The origin of the run that has this `run.json` and this guide."""
    settings = {k: v for k, v in record["config"].items() if k not in FREE_ON_RESUME}
    objects = {role: about["fingerprint"] for role, about in record["objects"].items()}
    return settings | {"Python objects": objects, "guide": guide_digest(guide)}


def differences(ours: Origin, theirs: Origin) -> list[str]:
    """The names of what differs. One that only a later version knows is passed over."""
    return [name for name, value in ours.items() if theirs.get(name, value) != value]

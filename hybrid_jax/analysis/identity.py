"""Which runs are of the same task, and which are of the same method."""

import collections
import dataclasses
import hashlib
import json
from collections.abc import Sequence
from typing import Any

from hybrid_jax.analysis.naming import Traits
from hybrid_jax.authoring.belief_recording import BeliefRecording
from hybrid_jax.authoring.recording import AnyRecording
from hybrid_jax.storage.folder import RunFolder, plainest
from hybrid_jax.storage.origin import FREE_ON_RESUME

NOT_A_METHOD = (
    "env",
    "goal",
    "seed",
    "seeds",
    "sweep",
    "eval_every",
    "eval_episodes",
    *FREE_ON_RESUME,
)
ROUNDING = 0.02  # budgets that differ by a smaller share than this count as equal


@dataclasses.dataclass
class Identity:
    """What one lane of a run trained, and on what."""

    task: str
    traits: Traits
    guide: str  # a digest of the stored guide's content
    objects: dict[str, tuple[str, str]]  # the name and fingerprint of each Python object


def _guide_digest(guide: AnyRecording | None) -> str:
    """Covers what training reads of the guide, except what a random control drew from the seed."""
    if guide is None:
        return ""
    content: list[Any] = []
    if isinstance(guide, BeliefRecording):
        if guide.source != "random":
            content.append(guide.model_dump(mode="json", include={"rows", "corrections"}))
    else:
        content.append(guide.grounding)
        if any(plan.source != "random" for plan in guide.plans):
            content.append(sorted([p.task, p.state, p.trigger, p.steps] for p in guide.plans))
            content.append({phrase: row.tolist() for phrase, row in guide.embeddings.items()})
    for answers in (
        [guide.scores] if isinstance(guide, BeliefRecording) else [guide.scores, guide.done]
    ):
        if answers.source != "random":
            values = {name: [a.value for a in row] for name, row in answers.by_subgoal.items()}
            content += [answers.source, values]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:8]


def _objects(folder: RunFolder, labelled: bool) -> dict[str, tuple[str, str]]:
    record, sources = folder.record, folder.summary.get("guide") or {}
    # Old folders only say that there was an object. It may differ in each, unless a label vouches.
    objects = dict.fromkeys(record["parts"], ("own", "" if labelled else str(folder.path)))
    for role, product in (("planner", "plans"), ("scorer", "scores")):
        if sources.get(product) == "function":
            objects[role] = ("own", "")  # the stored guide tells these apart
    for role, about in record.get("objects", {}).items():
        objects[role] = (about["name"], about["fingerprint"][:12])
    return objects


def read_identities(folder: RunFolder, label: str | None) -> list[Identity]:
    """An identity for each lane. `tell_apart` completes it, given the other runs."""
    config, guide = folder.config, folder.recording
    label = label or config.label
    digest, objects = _guide_digest(guide), _objects(folder, bool(label))
    task, identities = f"{config.env}: {config.goal}" if config.goal else config.env, []
    for lane in folder.summary["lanes"]:
        settings = plainest(config.model_copy(update=lane | {"sweep": None}), guide)
        traits = {name: value for name, value in settings.items() if name not in NOT_A_METHOD}
        traits |= {"steps": config.updates * config.batch, "label": label}
        identities.append(Identity(task, traits, digest, objects))
    return identities


def tell_apart(lanes: Sequence[Identity]) -> None:
    """Edits `task` and `traits`, so that they are equal only for the same task and method."""
    _name_objects(lanes)
    _drop_common_budgets(lanes)
    _name_guides(lanes)


def _namesakes(lane: Identity, role: str, name: str) -> tuple:
    """The objects that this one must be told from. Each task needs a captioner of its own."""
    if role == "captioner":
        return name, lane.task, lane.objects.get("env")
    return (lane.task if role == "env" else name,)


def _name_objects(lanes: Sequence[Identity]) -> None:
    """An object goes by its name, and by its fingerprint too if another object has that name."""
    fingerprints = collections.defaultdict(set)
    for lane in lanes:
        for role, (name, fingerprint) in lane.objects.items():
            fingerprints[role, _namesakes(lane, role, name)].add(fingerprint)
    for lane in lanes:
        namesakes = {role: _namesakes(lane, role, name) for role, (name, _) in lane.objects.items()}
        for role, (name, fingerprint) in lane.objects.items():
            has_rivals = len(fingerprints[role, namesakes[role]]) > 1
            name = lane.task if role == "env" else name
            shown = f"{name}#{fingerprint}" if has_rivals else name
            if role == "env":
                lane.task = shown
            else:
                lane.traits[role] = shown


def _drop_common_budgets(lanes: Sequence[Identity]) -> None:
    """A budget that all runs of a task share belongs to the task, not to a method."""
    budgets: dict[str, list[list[Traits]]] = collections.defaultdict(list)  # groups of equal ones
    for lane in sorted(lanes, key=lambda lane: lane.traits["steps"]):
        groups = budgets[lane.task]
        if not groups or lane.traits["steps"] >= (1 + ROUNDING) * groups[-1][0]["steps"]:
            groups.append([])
        groups[-1].append(lane.traits)
    for groups in budgets.values():
        for group in groups:
            fewest: dict[int, int] = {}  # by batch size, so that each method shows its own steps
            for traits in group:
                steps = fewest.setdefault(traits["envs"] * traits["rollout"], traits["steps"])
                traits["steps"] = steps if len(groups) > 1 else None


def _name_guides(lanes: Sequence[Identity]) -> None:
    """Copies of a guide go by one path. Guides that share a path or a label add their digests."""
    paths: dict[str, str | None] = {"": None}
    for lane in sorted(lanes, key=lambda lane: lane.traits["guide"] is not None):
        paths.setdefault(lane.guide, lane.traits["guide"])
    alike = collections.defaultdict(list)
    for lane in lanes:
        # Each family of tasks needs a guide of its own, so a label joins them into one method.
        lane.traits["guide"] = None if lane.traits["label"] else paths[lane.guide]
        alike[lane.task, frozenset(lane.traits.items())].append(lane)
    for members in alike.values():
        if len({lane.guide for lane in members}) > 1:
            for lane in members:
                lane.traits["guide"] = f"{paths[lane.guide] or ''}#{lane.guide}"

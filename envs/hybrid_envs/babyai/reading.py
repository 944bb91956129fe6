"""Reading episodes from Farama's BabyAI levels, and from subclasses of them."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from minigrid.envs.babyai.core import verifier as theirs

from hybrid_envs.babyai import instructions
from hybrid_envs.babyai.instructions import CLAUSES
from hybrid_envs.errors import TaskError
from hybrid_envs.minigrid import cells, farama
from hybrid_envs.minigrid.world import GONE

VERBS = {
    theirs.GoToInstr: instructions.GO_TO,
    theirs.PickupInstr: instructions.PICK_UP,
    theirs.OpenInstr: instructions.OPEN,
    theirs.PutNextInstr: instructions.PUT_NEXT,
}
BY_THING = {"what": 0, "where": GONE, "members": 0}  # with the value for a thing that is absent

type Episodes = dict[str, np.ndarray]  # each array has a row for each episode


def _clauses(instruction: Any) -> list[tuple[int, Any, bool, bool]]:
    """For each clause: its number, Farama's object, whether it is done, and whether it is alone."""
    parts = [(instruction, False)]
    if type(instruction) in (theirs.BeforeInstr, theirs.AfterInstr):
        if instruction.strict:
            raise TaskError("a strict BeforeInstr or AfterInstr is not supported; leave strict out")
        parts = _halves(instruction)[:: -1 if type(instruction) is theirs.AfterInstr else 1]
    found = []
    for number, (part, is_done) in enumerate(parts):
        clauses = _halves(part) if type(part) is theirs.AndInstr else [(part, is_done)]
        found += [(2 * number + i, *clause, len(clauses) == 1) for i, clause in enumerate(clauses)]
    return found


def _halves(instruction: Any) -> list[tuple[Any, bool]]:
    return [
        (instruction.instr_a, instruction.a_done == "success"),
        (instruction.instr_b, instruction.b_done == "success"),
    ]


def read(env: Any, things: list[Any]) -> dict[str, Any]:
    """The present state of an unwrapped level whose objects are `things`."""
    terrain, what, where = farama.contents_of(env, things)
    numbers = {id(thing): number for number, thing in enumerate(things)}
    verbs, strict, done = [0] * CLAUSES, [False] * CLAUSES, [True] * CLAUSES
    members = [0] * len(things)
    for number, clause, is_done, is_alone in _clauses(env.instrs):
        if type(clause) not in VERBS:
            raise TaskError(f"{type(clause).__name__} is none of BabyAI's own instructions")
        verbs[number], done[number] = VERBS[type(clause)], is_done
        strict[number] = is_alone and getattr(clause, "strict", False)  # "and" ignores a failure
        is_put = type(clause) is theirs.PutNextInstr
        descriptions = (clause.desc_move, clause.desc_fixed) if is_put else (clause.desc,)
        for nth, description in enumerate(descriptions):
            for member in description.obj_set:
                if id(member) in numbers:
                    members[numbers[id(member)]] |= 1 << (CLAUSES * nth + number)
                elif nth or type(clause) is theirs.GoToInstr:  # a wall cannot be picked up anyway
                    raise TaskError(
                        f"in {env.mission!r}, a description without a type also fits the walls; "
                        "give it one"
                    )
    size, terrain = farama.size_of(env), terrain.copy()
    for code, position in zip(what, where, strict=True):
        if cells.kind(code) in cells.DOORS:  # drawn over a wall, so that episodes share a terrain
            terrain[size.coordinates(position)] = cells.GREY_WALL
    return {
        "terrain": terrain,
        "position": size.position(int(env.agent_pos[1]), int(env.agent_pos[0])),
        "direction": env.agent_dir,
        "time": env.step_count,
        "what": what,
        "where": where,
        "members": members,
        "verbs": verbs,
        "strict": strict,
        "done": done,
        "says_after": type(env.instrs) is theirs.AfterInstr,
        "time_limit": env.max_steps,
        "words": instructions.parse(env.mission),
    }


def joined(batches: Sequence[Episodes], things: int = 1) -> Episodes:
    """One batch of all these, with room for at least that many things in each episode."""
    things = max(things, *(batch["what"].shape[1] for batch in batches))

    def widened(name: str, rows: np.ndarray) -> np.ndarray:
        if name not in BY_THING or rows.shape[1] == things:
            return rows
        spare = np.full((len(rows), things - rows.shape[1]), BY_THING[name], rows.dtype)
        return np.concatenate([rows, spare], axis=1)

    return {
        name: np.concatenate([widened(name, batch[name]) for batch in batches])
        for name in batches[0]
    }


def as_batch(episode: dict[str, Any]) -> Episodes:
    """A batch of the one episode that `read` gave."""
    batch = {name: np.array([value]) for name, value in episode.items()}
    return {name: x.astype(np.int32) if x.dtype == int else x for name, x in batch.items()}


def draw(env: Any, seeds: Iterable[int]) -> Episodes:
    """The first state that each reset seed gives."""
    env = farama.private_copy(env)
    if "reset" not in farama.replaced_methods(env):
        env.gen_obs = lambda: None  # much of the time of a reset, and not needed
    episodes = []
    for seed in seeds:
        farama.reset(env, seed)
        episodes.append(as_batch(read(env, farama.things_of(env))))
    return joined(episodes)

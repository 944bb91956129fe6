"""From beliefs to a plan: chain backwards from the goal, and route around what has stalled."""

import dataclasses
import math

import numpy as np
from jaxtyping import Bool, Float, Int

from hybrid_jax.authoring.beliefs import Beliefs
from hybrid_jax.authoring.weighing import NO_OPINION, TESTED, Knowledge
from hybrid_jax.guidance.recipes import MOST_REPEATS

STALL = 12_000  # a milestone has stalled once it has been the job for this many steps per event
LONG_STALL = 3  # periods of STALL, after which even milestones that give nothing are tried first
SURE = 0.99  # which only experience or a user's correction makes a belief
SPARE = 2  # more of each raw material, while it is not known what is missing


@dataclasses.dataclass(frozen=True)
class Chain:
    """A plan, and the beliefs that it acts on. The fields are those of `Recipes`."""

    order: Int[np.ndarray, "step"]  # the plan's milestones
    needs: Float[np.ndarray, "milestone condition"]
    uses: Float[np.ndarray, "milestone condition"]
    supplies: Bool[np.ndarray, "milestone condition"]
    gains: Float[np.ndarray, "condition"]
    places: Bool[np.ndarray, "milestone place"]
    repeats: Int[np.ndarray, "milestone"]
    required: Bool[np.ndarray, "milestone"]


def stalls(knowledge: Knowledge) -> Int[np.ndarray, "milestone"]:
    """For how many periods of `STALL` steps each milestone has stalled; 0 if it has not."""
    return (knowledge.asked // (STALL * (1 + knowledge.events))).astype(int)


def _places(
    knowledge: Knowledge, built: Bool[np.ndarray, "place"]
) -> Bool[np.ndarray, "milestone place"]:
    """Where each milestone is done: its likeliest place, and others if they are built or sure.

    One that stalls without ever being reached takes turns at that, at a guess, and at no place.
    What is built is guessed first, and then places at which nothing else is known to be done.
    """
    near = np.nan_to_num(knowledge.beliefs.near, nan=NO_OPINION)
    is_likeliest = (-near).argsort(axis=1, kind="stable").argsort(axis=1) == 0
    places = (near > 0.5) & (is_likeliest | built | (near > SURE))
    explained = places[knowledge.events > 0].any(axis=0)
    for milestone in np.flatnonzero(knowledge.events == 0):
        rounds, turn = divmod(stalls(knowledge)[milestone], 2 + places[milestone].any())
        guesses = np.lexsort((-near[milestone], explained, ~built, places[milestone]))
        if turn:
            places[milestone] = False
        if turn == 1 and guesses.size:
            places[milestone, guesses[rounds % guesses.size]] = True
    return places


def _suppliers(knowledge: Knowledge) -> Bool[np.ndarray, "milestone condition"]:
    """For each condition, the milestone that is likeliest to bring it about, if any is believed to.

    One that has stalled is the last resort, and of those that are certain the commonest is taken.
    """
    beliefs = knowledge.beliefs
    chance = np.nan_to_num(np.hstack([beliefs.gives, beliefs.builds, np.eye(len(beliefs.after))]))
    merit = chance.round(2) + 1e-4 * np.log1p(knowledge.events)[:, None]
    merit = np.where(chance > 0.5, merit + (stalls(knowledge) == 0)[:, None], 0)
    return (np.arange(len(merit))[:, None] == merit.argmax(axis=0)) & (merit > 0)


def _without_cycles(
    chance: Float[np.ndarray, "milestone condition"], supplies: np.ndarray
) -> tuple[Bool[np.ndarray, "milestone condition"], Bool[np.ndarray, "milestone milestone"]]:
    """The believed needs that can be supplied, and what each milestone rests on through them.

    Needs are taken from the likeliest down, so each cycle is cut at its weakest link.
    """
    kept, rests_on = np.zeros(chance.shape, bool), np.eye(len(chance), dtype=bool)
    believed = np.argwhere((chance > 0.5) & supplies.any(axis=0))
    for milestone, condition in sorted(believed, key=lambda pair: -chance[*pair]):
        supplier = supplies[:, condition].argmax()
        if not rests_on[supplier, milestone]:
            kept[milestone, condition] = True
            rests_on[rests_on[:, milestone]] |= rests_on[supplier]
    return kept, rests_on


def _repeats(plan: Chain, knowledge: Knowledge, explores: bool) -> Int[np.ndarray, "milestone"]:
    """How often to do each milestone of the plan, so that all later ones have what they need."""
    holdings, places = knowledge.most.size, plan.places.shape[1]
    times = np.zeros(len(plan.needs), int)
    builds = plan.supplies[:, holdings : holdings + places].any(axis=1)
    for milestone in plan.order[::-1]:
        # What is built may have to be built again elsewhere, so there is material for that.
        used = (times + (builds & (times > 0))) @ plan.uses
        kept = ((times > 0)[:, None] * (plan.needs - plan.uses)).max(axis=0)
        wanted = np.minimum((used + kept)[:holdings], knowledge.most)
        if explores and not plan.uses[milestone].any():
            with_spare = np.minimum(wanted + SPARE * plan.gains[:holdings], knowledge.most_seen)
            wanted = np.maximum(wanted, with_spare)
        counts = (wanted / plan.gains[:holdings])[plan.supplies[milestone, :holdings]]
        times[milestone] = min(math.ceil(counts.max(initial=1) - 1e-3), MOST_REPEATS)
    return times


def _milestones_for(
    goal: int, knowledge: Knowledge, rests_on: np.ndarray, supplies: np.ndarray
) -> tuple[Bool[np.ndarray, "milestone"], bool]:
    """The milestones of the plan for a goal, and whether it explores.

    If one of them has stalled, or the goal is rare and nothing is believed to lead to it, the plan
    also has all that are known to give or build something, since that may be what is missing.
    """
    longest_stall = stalls(knowledge)[rests_on[goal]].max()
    is_a_mystery = rests_on[goal].sum() == 1 and knowledge.events[goal] < TESTED
    if not (longest_stall or is_a_mystery):
        return rests_on[goal], False
    provides = supplies[:, : -len(supplies)].any(axis=1)
    may_help = provides | (longest_stall > LONG_STALL) | ~provides.any()
    return rests_on[goal] | rests_on[(knowledge.events > 0) & may_help].any(axis=0), True


def chain(knowledge: Knowledge) -> Chain:
    """The plan for the goal, or for every milestone if there is none.

    A milestone that has stalled stays in the plan, but it comes late and nothing waits for it.
    """
    beliefs, names = knowledge.beliefs, knowledge.beliefs.names
    count, holdings = beliefs.needs.shape
    supplies, stalled = _suppliers(knowledge), stalls(knowledge) > 0
    places = _places(knowledge, built=supplies[:, holdings:-count].any(axis=0))
    at_places = np.where(places, np.fmax(beliefs.near, 0.51), 0)
    chance = np.nan_to_num(np.hstack([beliefs.needs, at_places, beliefs.after]))
    kept, rests_on = _without_cycles(chance, supplies)
    kept &= ~supplies[stalled].any(axis=0)

    in_plan, required, explores = np.ones(count, bool), np.zeros(count, bool), False
    lateness = rests_on.sum(axis=1) + count * (rests_on @ stalled)
    if names.goal is not None:
        goal = names.milestones.index(names.goal)
        in_plan, explores = _milestones_for(goal, knowledge, rests_on, supplies)
        required = _without_cycles(chance * kept, supplies)[1][goal]
        lateness[goal] = lateness.max() + 1
    order = np.argsort(lateness, kind="stable")

    # What the plan does not act on is left out, so that a change in it is no new version.
    is_holding = np.arange(chance.shape[1]) < holdings
    kept &= in_plan[:, None]
    supplies &= kept.any(axis=0) | (in_plan[:, None] & is_holding)

    def by_condition(of_holdings: np.ndarray, of_others: float) -> np.ndarray:
        return np.hstack([of_holdings, np.full((count, (~is_holding).sum()), of_others)])

    gains = (supplies * by_condition(knowledge.gains, 1)).sum(axis=0)
    plan = Chain(
        order=order[in_plan[order]],
        needs=kept * by_condition(beliefs.amounts, 1),
        uses=kept * by_condition(knowledge.uses, 0),
        supplies=supplies,
        gains=np.where(supplies.any(axis=0), gains, 1),
        places=places & in_plan[:, None],
        repeats=np.zeros(count, int),
        required=required,
    )
    return dataclasses.replace(plan, repeats=_repeats(plan, knowledge, explores))


def in_words(plan: Chain, beliefs: Beliefs) -> list[str]:
    """Each step of a plan, as in "collect wood ×3, at tree"."""
    names, steps = beliefs.names, []
    for milestone in plan.order:
        repeats = plan.repeats[milestone]
        places = " and ".join(np.array(names.places, object)[plan.places[milestone]])
        optional = names.goal is not None and not plan.required[milestone]
        steps.append(
            names.milestones[milestone]
            + (f" ×{repeats}" if repeats > 1 else "")
            + (f", at {places}" if places else "")
            + (" (if within reach)" if optional else "")
        )
    return steps


def plan_in_words(beliefs: Beliefs) -> list[str]:
    """The steps of the plan that follows from beliefs, before any experience."""
    return in_words(chain(Knowledge.untested(beliefs)), beliefs)

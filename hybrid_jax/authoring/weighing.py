"""Weighing what was seen against what was believed, by Bayes' rule.

If a milestone needs a thing, the thing is there nearly every time that the milestone is reached. If
not, it is there about as often as it is anyway. So one counterexample ends a belief, and what is
nearly always there, such as grass, takes very many examples to become one.
"""

import dataclasses
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.special import betaln, expit, logit

from hybrid_jax.authoring.beliefs import RELATIONS, Beliefs
from hybrid_jax.guidance.evidence import RADII, Evidence
from hybrid_jax.guidance.recipes import Recipes

NO_OPINION = 0.02  # the probability of a belief that nobody was asked about
SUREST = 0.999  # of a belief before any evidence
IF_TRUE = 1000, 0.05  # a Beta law: how often what is needed is there
FIRMNESS = 4  # how many events' worth of trust the base rate gets, as that of what is not needed
BY_CHANCE = 0.01  # how often a holding or a place changes at an event that does not cause it
TESTED = 8  # events that put a milestone's beliefs to the test, and beliefs that test a guide
STANDING = 1.0  # the least log odds of a belief in use that has passed every test
CREDIBLE = 0.3  # the least share of its tested beliefs that a guide must have got right
ENOUGH = 30  # events, after which the least held at any is the amount needed
SETTLED = 100  # episodes that gathered a holding, after which the most ever held is its limit


@dataclasses.dataclass(frozen=True)
class Knowledge:
    """Beliefs, with what only experience can tell."""

    beliefs: Beliefs
    uses: Float[np.ndarray, "milestone holding"]  # how much is used up
    gains: Float[np.ndarray, "milestone holding"]  # how much it gives, if it gives any
    most: Float[np.ndarray, "holding"]  # that can be held; infinite if that is not known
    most_seen: Float[np.ndarray, "holding"]  # that has been held so far
    events: Float[np.ndarray, "milestone"]  # the episodes that reached it
    asked: Float[np.ndarray, "milestone"]  # the steps on which it was the job

    @classmethod
    def untested(cls, beliefs: Beliefs) -> "Knowledge":
        milestones, holdings = shape = beliefs.needs.shape
        limits = np.full(holdings, np.inf), np.zeros(holdings)
        return cls(beliefs, np.zeros(shape), np.ones(shape), *limits, *np.zeros((2, milestones)))


def support(hits: np.ndarray, events: np.ndarray, base_rate: np.ndarray | float) -> np.ndarray:
    """log P(the count | it always holds) − log P(the count | it holds at about its base rate)."""

    def log_likelihood(yes: np.ndarray | float, no: np.ndarray | float) -> np.ndarray:
        return betaln(yes + hits, no + np.maximum(events - hits, 0)) - betaln(yes, no)

    rate = np.clip(base_rate, 1e-3, 1 - 1e-3)
    if_false = log_likelihood(FIRMNESS * rate, FIRMNESS * (1 - rate))
    return log_likelihood(*IF_TRUE) - if_false


def _odds(probabilities: np.ndarray) -> np.ndarray:
    return logit(np.clip(np.nan_to_num(probabilities, nan=NO_OPINION), 1 - SUREST, SUREST))


def _weigh_clues(
    prior: Float[np.ndarray, "clue"],
    proof: Float[np.ndarray, "clue"],
    held: Float[np.ndarray, "clue"],
    events: np.ndarray,
    evidence: Evidence,
    cuts: tuple[int, int],
) -> Float[np.ndarray, "clue"]:
    """The log odds of each clue for one milestone, taking the likeliest first.

    A clue's base rate is how often it holds given those taken so far. Whoever has a stone pickaxe
    usually has a wood sword too, so that having one at every event says little. A place
    explains only other places, though: that all who stand at a chest have opened the door to it is
    no coincidence. `cuts` are the first clue about a place, and the first about a milestone.
    """
    together = np.asarray(evidence.counts.together, float)
    alone = together.diagonal()
    base_rate, odds = alone / max(float(evidence.counts.steps), 1), prior.copy()
    _, is_place, is_milestone = np.digitize(range(prior.size), cuts) == np.c_[:3]
    is_open = np.ones(prior.size, bool)
    while is_open.any():
        odds[is_open] = (prior + proof + support(held, events, base_rate))[is_open]
        likely = is_open & (odds > 0)
        if not likely.any():
            break
        first = likely & ~is_milestone
        taken = np.argmax(np.where(first if first.any() else likely, odds, -np.inf))
        is_open[taken] = False
        explained = together[taken] / max(alone[taken], 1) * (is_place | ~is_place[taken])
        base_rate = np.maximum(base_rate, explained)
    return odds


def weigh(prior: Beliefs, evidence: Any, in_use: Recipes | None = None) -> Knowledge:
    """The beliefs after an `Evidence` of NumPy arrays. Without events, they stay the prior.

    If nearly all of the prior that has been put to the test has failed, the rest is not relied on
    either. Only a user's corrections, which are exactly 0 or 1, are then kept.

    A belief that is `in_use` ends only by a counterexample. An agent that follows the plan makes
    what is needed common, and that alone would make the need look like a coincidence.
    """
    knowledge = _updated(prior, evidence, in_use)
    tables = {relation: getattr(prior, relation) for relation in RELATIONS}
    tested = (np.hstack(list(tables.values())) > 0.5) & (knowledge.events >= TESTED)[:, None]
    upheld = np.hstack([getattr(knowledge.beliefs, relation) for relation in RELATIONS]) > 0.5
    if tested.sum() < TESTED or upheld[tested].mean() >= CREDIBLE:
        return knowledge
    kept = {name: np.where(np.isin(each, (0, 1)), each, np.nan) for name, each in tables.items()}
    return _updated(dataclasses.replace(prior, **kept), evidence, in_use)


def _updated(prior: Beliefs, evidence: Any, in_use: Recipes | None) -> Knowledge:
    counts = evidence.counts
    events = np.asarray(counts.events, float)[:, None]
    holdings, places = prior.needs.shape[1], prior.near.shape[1]
    # What is in sight before a milestone is reached is not built by it, but may be readied by it.
    was_there = np.asarray(counts.seen_without) > 0
    readied = np.minimum(prior.near[:, None], np.where(was_there, prior.builds, np.nan))
    after = np.fmax(prior.after, np.fmax.reduce(readied, axis=2, initial=np.nan))

    np.fill_diagonal(after, np.nan)

    clue_priors = np.hstack([_odds(prior.needs), *[_odds(prior.near)] * len(RADII), _odds(after)])
    proof = np.zeros_like(clue_priors)  # what is used up was needed
    proof[:, :holdings] = np.maximum(support(counts.fell, events, BY_CHANCE), 0)
    cuts = holdings, holdings + len(RADII) * places
    rows = zip(clue_priors, proof, np.asarray(counts.held, float), events, strict=True)
    odds = np.array([_weigh_clues(*row, evidence, cuts) for row in rows])
    if in_use is not None:
        needed = np.asarray(in_use.needs) > 0
        at_places = [np.asarray(in_use.places)] * len(RADII)
        relied_on = np.hstack([needed[:, :holdings], *at_places, needed[:, holdings + places :]])
        stands = relied_on & (counts.held == events) & (events >= TESTED)
        odds = np.where(stands, np.maximum(odds, STANDING), odds)
    needs, near, earlier = np.split(odds, cuts, axis=1)

    def probability(odds: np.ndarray, opinion: np.ndarray) -> np.ndarray:
        return np.where(events > 0, expit(np.clip(odds, -30, 30)), opinion)

    change = (counts.change / np.maximum(events, 1)).round(2)
    used = np.where(counts.fell > 0.9 * events, -change, 0)
    # The least held at a few events may be far more than is needed, and plans would keep it so.
    supposed = np.where(used > 0, used, prior.amounts)
    is_sure = np.isfinite(evidence.least) & (events >= ENOUGH)
    built = _odds(prior.builds) + support(counts.appeared, events, BY_CHANCE)
    beliefs = dataclasses.replace(
        prior,
        needs=probability(needs, prior.needs),
        near=probability(near.reshape(len(near), len(RADII), places).max(axis=1), prior.near),
        after=probability(earlier, after),
        gives=probability(
            _odds(prior.gives) + support(counts.rose, events, BY_CHANCE), prior.gives
        ),
        builds=np.where(was_there, 0, probability(built, prior.builds)),
        amounts=np.where(is_sure, evidence.least, np.minimum(evidence.least, supposed)),
    )
    gatherings = counts.rose.max(axis=0)
    return Knowledge(
        beliefs,
        uses=np.minimum(used, beliefs.amounts),
        gains=np.where(change > 0, change, 1),
        most=np.where(gatherings >= SETTLED, evidence.most, np.inf),
        most_seen=evidence.most,
        events=events[:, 0],
        asked=np.asarray(counts.asked, float),
    )

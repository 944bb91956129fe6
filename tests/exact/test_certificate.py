import jax
import pytest

import hybrid_jax
from hybrid_jax.cli import main
from hybrid_jax.guidance import shaping

SMALL = "MiniGrid-DoorKey-5x5-v0"


@pytest.mark.parametrize(
    ("size", "starts", "states", "shortest"),
    [("5x5", 48, 520, (9.8333, 7, 14)), ("6x6", 816, 7056, (12.3137, 7, 19))],
)
def test_doorkey_has_the_states_and_solutions_that_a_search_in_farama_finds(
    size, starts, states, shortest
):
    certificate = hybrid_jax.certify(env=f"MiniGrid-DoorKey-{size}-v0")
    assert (certificate.start_states, certificate.env_states) == (starts, states)
    assert tuple(certificate.shortest_solution.values()) == pytest.approx(shortest, abs=1e-4)
    assert certificate.invariant and certificate.max_error < 1e-10 and certificate.witness is None
    assert not jax.config.jax_enable_x64


@pytest.mark.parametrize(
    ("name", "states"), [("LavaGapS7", 1184), ("Unlock", 24576), ("KeyCorridorS3R1", 33696)]
)
def test_other_families_are_certified_with_a_random_guide(name, states):
    certificate = hybrid_jax.certify(
        env=f"MiniGrid-{name}-v0", scores="random", scale=20, layouts=3000
    )
    assert certificate.invariant and certificate.env_states == states


def test_invariance_holds_across_replans():
    certificate = hybrid_jax.certify(
        env=SMALL, scores="random", scale=20, period=6, budget=4, layouts=1000
    )
    assert certificate.invariant and certificate.augmented_states > 10 * certificate.env_states


def test_the_papers_rule_is_caught(capsys):
    assert main(["certify", "--shaping", "paper", "--scores", "reversed", "--layouts", "2000"]) == 1
    printed = capsys.readouterr().out
    assert "NOT invariant" in printed and "true optimum" in printed and "shaped optimum:" in printed


@pytest.mark.parametrize(
    "break_it",
    [
        lambda change: change._replace(after=change.kept),
        lambda change: change._replace(terminated=False),
    ],
    ids=["old subgoal kept", "terminal potential kept"],
)
def test_a_broken_training_rule_fails_the_certificate(monkeypatch, break_it):
    broken = shaping.Form(
        shaping.staged, lambda change, *rest: shaping.invariant(break_it(change), *rest)
    )
    monkeypatch.setitem(shaping.FORMS, "invariant", broken)
    certificate = hybrid_jax.certify(env=SMALL, layouts=1000)
    assert not certificate.invariant and certificate.max_error > 0.01


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("MiniGrid-DoorKey-16x16-v0", "limit of 3,000,000"),
        ("Navix-Dynamic-Obstacles-5x5-v0", "random"),
    ],
)
def test_what_cannot_be_enumerated_is_refused(name, reason):
    with pytest.raises(ValueError, match=reason):
        hybrid_jax.certify(env=name, layouts=500, eval_episodes=1)

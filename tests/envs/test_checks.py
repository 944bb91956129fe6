"""`check_task` names each mistake, and passes what is sound."""

import jax.numpy as jnp
import pytest

from hybrid_envs import Box, Caption, Checklist, TaskError, check_task
from own_tasks import Corridor, Room


def corridor(**changes):
    return type("Changed", (Corridor,), changes)()


def after_step(change):
    return corridor(step=lambda self, *given: change(*Corridor.step(self, *given)))


def checklist(describe):
    return Checklist("walk", {"reach the end": describe}, span=9)


def test_sound_tasks_pass():
    sound = checklist(lambda state: Caption(state["place"] == 9, 8 - state["place"]))
    assert check_task(Corridor(), sound).startswith("No fault found in 16 random episodes")
    assert " won." in check_task(Room())


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (corridor(action_space=2), "action_space has to be"),
        (corridor(action_space=Box(1.0, -1.0)), "lower bound"),
        (corridor(reset=lambda self, key: 1 / 0), r"reset raised ZeroDivisionError at test_checks"),
        (corridor(observe=lambda self, s: 1 if s["place"] else 0), "TracerBoolConversionError"),
        (
            corridor(observe=lambda self, s: jnp.log(1.0 * s["place"])),
            "observation is not finite, or",
        ),
        (corridor(observe=lambda self, s: jnp.ones(3)), "never changes"),
        (
            after_step(lambda s, o: (s | {"place": s["place"] / 1}, o)),
            r"\['place'\] is int32\[\] after",
        ),
        (after_step(lambda s, o: (s | {"new": 0}, o)), r"\['new'\] is absent after a reset"),
        (after_step(lambda s, o: (s | {"time": 0 * s["time"]}, o)), "went on after max_steps = 50"),
        (after_step(lambda s, o: (s, tuple(o))), "Outcome"),
        (after_step(lambda s, o: (s, o._replace(reward=o.reward[None]))), "`reward` has the shape"),
        (after_step(lambda s, o: (s, o._replace(reward=o.reward / 0))), "reward is not finite"),
        (after_step(lambda s, o: (s, o._replace(success=~o.success))), "does not end the episode"),
        ("not a task", "unknown task"),
        (7, "not a int"),
    ],
)
def test_a_fault_of_the_task_is_named(task, message):
    with pytest.raises(TaskError, match=message):
        check_task(task)


@pytest.mark.parametrize(
    ("captioner", "message"),
    [
        (checklist(lambda s: s["place"] == 9), "'reach the end' gives a .*return Caption"),
        (checklist(lambda s: Caption(s["palce"] == 9, 0)), "'reach the end' raised KeyError"),
        (checklist(lambda s: Caption(9.0 - s["place"], s["place"] == 9)), "the order is"),
        (checklist(lambda s: Caption(False, jnp.ones(2))), r"`distance` of shape \(2,\)"),
        (checklist(lambda s: Caption(False, s["place"] - 9)), "sign"),
        (checklist(lambda s: Caption(False, 1 / s["place"])), "not always finite"),
        (lambda state: None, "has no `span`"),
    ],
)
def test_a_fault_of_the_captioner_is_named(captioner, message):
    with pytest.raises(TaskError, match=message):
        check_task(Corridor(), captioner)


def test_an_option_that_a_dataclass_would_ignore_is_refused():
    class Short(Corridor):
        length: int = 3

    with pytest.raises(TaskError, match="Long.length needs an annotation"):
        type("Long", (Short,), {"length": 7})

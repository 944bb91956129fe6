"""The one place that chooses a concrete task. The rest of the package knows only the protocols."""

from typing import Any

from hybrid_envs.captions import Captioner
from hybrid_envs.minigrid.captioner import agenda_of
from hybrid_envs.minigrid.families import FAMILIES, family_of, is_navix
from hybrid_envs.minigrid.task import load_task
from hybrid_envs.planning import Agenda
from hybrid_jax.errors import InputError


def agenda_for(env: Any, captioner: Captioner | None) -> Agenda:
    """What a guide for `env` has to cover."""
    if captioner:
        return captioner.agenda()
    try:
        return agenda_of(load_task(env, 2048).family if is_navix(env) else family_of(env))
    except ValueError as error:
        raise InputError(str(error)) from error


def built_in_agendas() -> list[Agenda]:
    """The agenda of every family of tasks that has a captioner of ours."""
    return [agenda_of(family) for family in FAMILIES.values()]

"""The guide of a task that has `Facts`, as it is stored: beliefs and scores."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import pydantic

from hybrid_envs.files import write_whole
from hybrid_envs.names import Names
from hybrid_envs.planning import Agenda
from hybrid_jax.authoring.answers import Answers, Probability, Record
from hybrid_jax.authoring.belief_file import beliefs_as_yaml, read_beliefs
from hybrid_jax.authoring.beliefs import RELATIONS, Beliefs
from hybrid_jax.errors import InputError, one_line

EDITABLE = "beliefs.yaml"
DOUBT = 0.02  # how far a model's beliefs stay from 0 and 1, which are kept for a user's


class Row(Record):
    """One milestone's beliefs, by name. One that was not asked is absent; a malformed one None."""

    needs: dict[str, Probability | None] = {}
    amounts: dict[str, Annotated[float, pydantic.Field(gt=0, allow_inf_nan=False)]] = {}
    near: dict[str, Probability | None] = {}
    after: dict[str, Probability | None] = {}
    gives: dict[str, Probability | None] = {}
    builds: dict[str, Probability | None] = {}

    def believed(self, relation: str) -> list[str]:
        """The names whose probability is above 0.5."""
        return [name for name, chance in getattr(self, relation).items() if (chance or 0) > 0.5]


class Malformed(Record):
    """A reply that could not be read."""

    question: str
    reply: str


COLUMNS = RELATIONS | {"amounts": "holdings"}  # each field of a `Row`, and its kind of name


def rows_of(beliefs: Beliefs) -> dict[str, Row]:
    """The entries of `beliefs` that hold an opinion, by name."""
    names, rows = beliefs.names, {}
    for i, milestone in enumerate(names.milestones):
        fields: dict[str, Any] = {
            field: {
                name: float(value)
                for name, value in zip(
                    getattr(names, kind), getattr(beliefs, field)[i], strict=True
                )
                if not np.isnan(value) and (field, value) != ("amounts", 1)
            }
            for field, kind in COLUMNS.items()
        }
        if any(fields.values()):
            rows[milestone] = Row(**fields)
    return rows


class BeliefRecording(Record):
    """A guide made of beliefs. It is saved as guide.json, with a beliefs.yaml for users to edit."""

    format: Literal["beliefs-1"] = "beliefs-1"
    names: Names
    llm: dict[str, Any] | None = None  # the model's identity, and what it was sent
    prompts: dict[str, str] | None = None
    source: str  # of `rows`: "llm", or the control that made them
    rows: dict[str, Row] = {}  # by milestone, as they were answered
    corrections: dict[str, Row] = {}  # by milestone, only the entries that a user changed
    questions: int = 0  # how many the model was asked for `rows`
    malformed: list[Malformed] = []
    remarks: tuple[str, ...] = ()  # on how the model was asked
    scores: Answers

    @pydantic.model_validator(mode="after")
    def _check_names(self) -> Self:
        known = {kind: set(getattr(self.names, kind)) for kind in COLUMNS.values()}
        for milestone, row in (*self.rows.items(), *self.corrections.items()):
            strangers = {milestone} - known["milestones"]
            strangers.update(*(getattr(row, f).keys() - known[kind] for f, kind in COLUMNS.items()))
            if strangers:
                raise ValueError(f"it has beliefs on {min(strangers)!r}, which is not in its names")
        subgoals = {subgoal.name: subgoal for subgoal in self.names.subgoals}
        for name, answered in self.scores.by_subgoal.items():
            captions = tuple(answer.caption for answer in answered)
            if name not in subgoals or captions != subgoals[name].captions:
                raise ValueError(f"it has other captions for {name!r}; precompute again")
        return self

    def beliefs(self) -> Beliefs:
        """The answers with a user's corrections. Their `names` hold the goal that was asked for."""
        beliefs, names = Beliefs.blank(self.names), self.names
        index = {
            kind: {name: i for i, name in enumerate(getattr(names, kind))}
            for kind in COLUMNS.values()
        }
        for milestone, row in (*self.rows.items(), *self.corrections.items()):
            for field, kind in COLUMNS.items():
                table = getattr(beliefs, field)
                for name, value in getattr(row, field).items():
                    table[index["milestones"][milestone], index[kind][name]] = value
        return beliefs

    def corrected_by(self, path: str | Path) -> "BeliefRecording":
        """This guide, with every belief that the file disagrees with set to exactly 0 or 1."""
        before, wanted = self.beliefs(), read_beliefs(path, self.names)
        corrections = {name: row.model_copy(deep=True) for name, row in self.corrections.items()}
        for field, kind in COLUMNS.items():
            old, new = getattr(before, field), getattr(wanted, field)
            if field == "amounts":
                changed = (old != new) & (wanted.needs > 0.5)
            else:
                changed = (old > 0.5) != (new > 0.5)
            for i, j in np.argwhere(changed):
                row = corrections.setdefault(self.names.milestones[i], Row())
                getattr(row, field)[getattr(self.names, kind)[j]] = float(new[i, j])
        return self.model_copy(update={"corrections": corrections})

    def with_edits_in(self, folder: Path) -> "BeliefRecording":
        """This guide, corrected by the folder's beliefs.yaml if there is one."""
        path, unedited = folder / EDITABLE, beliefs_as_yaml(self.beliefs()).encode()
        if not path.exists():
            return self
        # The file of a control that believes nearly everything may be too large to be parsed.
        if path.stat().st_size == len(unedited) and path.read_bytes() == unedited:
            return self
        return self.corrected_by(path)

    @property
    def sources(self) -> dict[str, Any]:
        """What made each part, for a run's summary. Plans follow from the beliefs."""
        model = (self.llm or {}).get("model")
        beliefs = one_line(self.source, 200) + (", corrected" if self.corrections else "")
        return {
            "llm": None if model is None else one_line(model, 200),
            "beliefs": beliefs,
            "plans": beliefs,
            "scores": one_line(self.scores.source, 200),
        }

    def is_calibrated(self, calibrate: bool | None) -> bool:
        """Whether the setting `calibrate` calibrates these scores. Unset, it does an LLM's."""
        return self.scores.source == "llm" if calibrate is None else calibrate

    def to_json(self) -> str:
        """The text of guide.json, with a line for each relation of a milestone and each score."""
        return _layout(self.model_dump(mode="json")) + "\n"

    def save(self, folder: Path) -> None:
        """Writes guide.json last, so that a folder which has it is whole."""
        write_whole(folder / EDITABLE, beliefs_as_yaml(self.beliefs()))
        write_whole(folder / "guide.json", self.to_json())

    def check_covers(self, names: Names | Agenda) -> None:
        """Raises `InputError` unless this guide was made for these names, manual and goal."""
        if problem := self._problem_with(names):
            remedy = "run `hybrid-jax precompute` for this task"
            raise InputError(f"this guide {one_line(problem, 500)}; {remedy}")

    def _problem_with(self, names: Names | Agenda) -> str | None:
        if not isinstance(names, Names):
            return "holds beliefs, which serve only the Facts that they were made for"
        for kind in ("milestones", "holdings", "places"):
            ours, theirs = getattr(self.names, kind), getattr(names, kind)
            if missing := set(theirs) - set(ours):
                return f"was made without {min(missing)!r} among the {kind}"
            if extra := set(ours) - set(theirs):
                return f"has {min(extra)!r} among the {kind}, and the task does not"
            if ours != theirs:
                return f"has the {kind} in another order"
        if (self.names.manual or "").split() != (names.manual or "").split():
            return f"was made {'from another' if self.names.manual else 'with no'} manual"
        covered = {self.names.goal, *self.rows, *self.corrections}
        wanted = {names.goal} if names.goal else set(names.milestones)
        if self.names.goal and not wanted <= covered:
            other = repr(names.goal) if names.goal else "every milestone"
            return f"was made for the goal {self.names.goal!r}, and does not cover {other}"
        return None


def _layout(value: Any, indent: str = "") -> str:
    """JSON in which a list or an object that holds no other stays on one line."""
    is_object = isinstance(value, dict)
    parts = value.values() if is_object else value if isinstance(value, list) else ()
    if not any(isinstance(part, dict | list) for part in parts):
        return json.dumps(value)
    keys = [f"{json.dumps(key)}: " if is_object else "" for key in value]
    lines = (
        f"{indent} {key}{_layout(part, indent + ' ')}"
        for key, part in zip(keys, parts, strict=True)
    )
    opening, closing = "{}" if is_object else "[]"
    return f"{opening}\n" + ",\n".join(lines) + f"\n{indent}{closing}"

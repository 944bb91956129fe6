"""A guide as it is stored: readable answers, with what made them."""

import io
import zipfile
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pydantic

from hybrid_envs.planning import Agenda
from hybrid_jax.errors import InputError
from hybrid_jax.files import write_whole

SHIPPED = Path(__file__).parent.parent / "language" / "guides"
TRIGGERS = ("periodic", "failure")  # in the order of Guide.replans


class _Record(pydantic.BaseModel, extra="forbid"):
    pass


class Attempt(_Record):
    reply: str
    malformed: bool = False
    rejected: str | None = None  # the reason that was handed back


class Plan(_Record):
    task: str
    state: str
    trigger: str
    source: str  # "llm", or the control that made it
    steps: Annotated[list[str], pydantic.Field(min_length=1)]
    attempts: list[Attempt] = []


class Answer(_Record):
    caption: str
    value: Annotated[float, pydantic.Field(ge=0, le=1)] | None  # None: the reply was malformed
    reply: str | None = None


class Answers(_Record):
    source: str  # "llm", or the control that made them
    by_subgoal: dict[str, list[Answer]]


class Recording(_Record):
    format: Literal[1] = 1
    family: str
    llm: dict[str, Any] | None = None
    prompts: dict[str, str] | None = None
    plans: list[Plan]
    grounding: dict[str, str | None] = {}  # the subgoal of each free-text step, if it has one
    scores: Answers
    done: Answers
    embeddings: dict[str, Any] = pydantic.Field(
        default={}, exclude=True
    )  # by phrase; a file of their own

    @property
    def sources(self) -> dict[str, Any]:
        return {
            "llm": self.llm and self.llm.get("model"),
            "plans": " and ".join(sorted({plan.source for plan in self.plans})),
            "scores": self.scores.source,
            "done": self.done.source,
        }

    def to_json(self) -> str:
        return self.model_dump_json(indent=1) + "\n"

    def save(self, folder: Path) -> None:
        write_embeddings(folder / "embeddings.npz", self.embeddings)
        write_whole(folder / "guide.json", self.to_json())

    def check_covers(self, agenda: Agenda) -> None:
        remedy = "run `hybrid-jax precompute` for this task"
        if self.family != agenda.name:
            raise InputError(f"this guide was made for {self.family}, not {agenda.name}; {remedy}")
        planned = {(plan.task, plan.state, plan.trigger) for plan in self.plans}
        for situation in agenda.situations:
            if any((situation.task, situation.caption, t) not in planned for t in TRIGGERS):
                raise InputError(f"this guide has no plan for {situation.caption!r}; {remedy}")
        names = [subgoal.name for subgoal in agenda.needed]
        for step in (step for plan in self.plans for step in plan.steps):
            if self.grounding.get(step, step) not in (*names, None):
                raise InputError(f"this guide's step {step!r} is not one of: {', '.join(names)}")
        for subgoal in agenda.needed:
            for answers, captions in (
                (self.scores, subgoal.captions),
                (self.done, subgoal.conditions),
            ):
                if tuple(a.caption for a in answers.by_subgoal.get(subgoal.name, [])) != captions:
                    raise InputError(
                        f"this guide has other captions for {subgoal.name!r}; {remedy}"
                    )


def write_embeddings(path: Path, embeddings: dict[str, np.ndarray]) -> None:
    packed = io.BytesIO()
    np.savez(packed, phrases=list(embeddings), vectors=np.array(list(embeddings.values())))
    write_whole(path, packed.getvalue())


def read_embeddings(path: Path) -> dict[str, np.ndarray]:
    with np.load(path, allow_pickle=False) as stored:
        return dict(zip(stored["phrases"].tolist(), stored["vectors"], strict=True))


def read_json[M: pydantic.BaseModel](path: Path, model: type[M]) -> M:
    try:
        return model.model_validate_json(path.read_text("utf-8-sig"))
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None


def load_recording(folder: str | Path) -> Recording:
    folder = Path(folder)
    if not (folder / "guide.json").is_file():
        raise InputError(f"{folder} holds no guide.json; make one with `hybrid-jax precompute`")
    recording = read_json(folder / "guide.json", Recording)
    try:
        recording.embeddings = read_embeddings(folder / "embeddings.npz")
    except (zipfile.BadZipFile, ValueError, EOFError):
        raise InputError(f"{folder / 'embeddings.npz'} is damaged; precompute again") from None
    return recording


def shipped_recording(family: str) -> Recording | None:
    paths = {path.stem: path for path in SHIPPED.glob("*.json")}
    return read_json(paths[family], Recording) if family in paths else None

"""A guide as it is stored: readable answers, with what made them."""

import collections
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic

from hybrid_envs.planning import Agenda
from hybrid_jax.authoring.formats import read_embeddings, read_json, write_embeddings
from hybrid_jax.errors import InputError, one_line
from hybrid_jax.files import write_whole

SHIPPED = Path(__file__).parent.parent / "language" / "guides"
TRIGGERS = ("periodic", "failure")  # in the order of Guide.replans
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MAX_PLAN_STEPS = 500
KEPT_CHARACTERS = 4000  # of a reply. The answer cache has all of it


def shortened(reply: str) -> str:
    """A reply as a guide holds it. A long one, which is mostly reasoning, loses its middle."""
    left_out, half = len(reply) - KEPT_CHARACTERS, KEPT_CHARACTERS // 2
    if left_out <= 0:
        return reply
    return f"{reply[:half]}[{left_out} characters left out]{reply[-half:]}"


class _Record(pydantic.BaseModel, extra="forbid"):
    pass


class Attempt(_Record):
    """One reply to a request for a plan."""

    reply: str
    malformed: bool = False
    rejected: str | None = None  # the reason that was handed back


class Plan(_Record):
    """What to do in one situation, when one of `TRIGGERS` asks for a plan."""

    task: str
    state: str
    trigger: str
    source: str  # "llm", or the control that made it
    steps: Annotated[list[str], pydantic.Field(min_length=1, max_length=MAX_PLAN_STEPS)]
    attempts: list[Attempt] = []


class Answer(_Record):
    """A score or a done flag for one caption."""

    caption: str
    value: Annotated[float, pydantic.Field(ge=0, le=1)] | None  # None: the reply was malformed
    reply: str | None = None


class Answers(_Record):
    """For each subgoal's name, an answer to each of its captions."""

    source: str  # "llm", or the control that made them
    by_subgoal: dict[str, list[Answer]]


class Recording(_Record):
    """A guide before it is turned into tables. It is saved as guide.json and embeddings.npz."""

    format: Literal[1] = 1
    family: str
    llm: dict[str, Any] | None = None  # the model's identity, and what it was sent
    prompts: dict[str, str] | None = None
    plans: list[Plan]
    grounding: dict[str, str | None] = {}  # the subgoal of each free-text step, if it has one
    scores: Answers
    done: Answers
    embedder: str = MINILM  # what made the embeddings: MiniLM, "one-hot", or a user's function
    embeddings: dict[str, Any] = pydantic.Field(default={}, exclude=True)  # a vector by phrase

    @property
    def sources(self) -> dict[str, Any]:
        """What made each part, for a run's summary."""
        model = (self.llm or {}).get("model")
        return {
            "llm": None if model is None else one_line(model, 200),
            "plans": one_line(" and ".join(sorted({plan.source for plan in self.plans})), 200),
            "scores": one_line(self.scores.source, 200),
            "done": one_line(self.done.source, 200),
        }

    def is_calibrated(self, calibrate: bool | None) -> bool:
        """Whether the setting `calibrate` calibrates these scores. Unset, it does an LLM's."""
        return self.scores.source == "llm" if calibrate is None else calibrate

    def phrases(self, agenda: Agenda) -> list[str]:
        """Everything that the policy may be told: the subgoals' phrases, and free-text steps."""
        free_text = [step for plan in self.plans for step in plan.steps if step in self.grounding]
        return list(dict.fromkeys([*agenda.phrases, *free_text]))

    def to_json(self) -> str:
        return self.model_dump_json(indent=1) + "\n"

    def save(self, folder: Path) -> None:
        """Writes guide.json last, so that a folder which has it is whole."""
        write_embeddings(folder / "embeddings.npz", self.embeddings)
        write_whole(folder / "guide.json", self.to_json())

    def check_covers(self, agenda: Agenda) -> None:
        """Raises `InputError` unless there is one answer to everything that `agenda` asks."""
        if problem := self._problem_with_plans(agenda) or self._problem_with_answers(agenda):
            remedy = "run `hybrid-jax precompute` for this task"
            raise InputError(f"this guide {one_line(problem, 500)}; {remedy}")

    def _problem_with_plans(self, agenda: Agenda) -> str | None:
        if self.family != agenda.name:
            return f"was made for {self.family}, not {agenda.name}"
        planned = collections.Counter((plan.task, plan.state, plan.trigger) for plan in self.plans)
        expected = collections.Counter((s.task, s.caption) for s in agenda.situations)
        for (task, state), most in expected.items():
            for trigger in TRIGGERS:
                if not 1 <= (count := planned[task, state, trigger]) <= most:
                    return f"has {count or 'no'} {trigger} plans for {state!r}"
        names = [subgoal.name for subgoal in agenda.needed]
        allowed = {*names, None}
        for step in (step for plan in self.plans for step in plan.steps):
            if self.grounding.get(step, step) not in allowed:
                return f"has the step {step!r}, which is not one of: {', '.join(names)}"
        return None

    def _problem_with_answers(self, agenda: Agenda) -> str | None:
        needed = {subgoal.name for subgoal in agenda.needed}
        subgoals = {subgoal.name: subgoal for subgoal in agenda.subgoals}
        for answers, asked in ((self.scores, "captions"), (self.done, "conditions")):
            for name in sorted(needed | answers.by_subgoal.keys()):
                if name not in subgoals:
                    return f"has answers for {name!r}, which is no subgoal here"
                captions = tuple(answer.caption for answer in answers.by_subgoal.get(name, []))
                if captions != getattr(subgoals[name], asked):
                    return f"has other captions for {name!r}"
        return None


def load_recording(folder: str | Path) -> Recording:
    """The guide in a folder that `precompute` or `Recording.save` wrote."""
    folder = Path(folder)
    for name in ("guide.json", "embeddings.npz"):
        if not (folder / name).is_file():
            raise InputError(
                f"{one_line(folder)} holds no {name}; make a guide with `hybrid-jax precompute`"
            )
    recording = read_json(folder / "guide.json", Recording)
    recording.embeddings = read_embeddings(folder / "embeddings.npz")
    return recording


def shipped_recording(family: str) -> Recording | None:
    """The guide that comes with the package for a family of tasks, without its embeddings."""
    paths = {path.stem: path for path in SHIPPED.glob("*.json")}
    return read_json(paths[family], Recording) if family in paths else None

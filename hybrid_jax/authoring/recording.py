"""A guide as it is stored: readable answers, with what made them."""

import collections
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic

from hybrid_envs.files import write_whole
from hybrid_envs.names import Names
from hybrid_envs.planning import Agenda
from hybrid_jax.authoring.answers import Answers, Record
from hybrid_jax.authoring.belief_recording import BeliefRecording
from hybrid_jax.authoring.formats import read_embeddings, read_json, write_embeddings
from hybrid_jax.errors import InputError, one_line

SHIPPED = Path(__file__).parent.parent / "language" / "guides"
TRIGGERS = ("periodic", "failure")  # in the order of Guide.replans
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MAX_PLAN_STEPS = 500

# How a step was settled. Only the first two are the model's choices.
type How = Literal["first try", "after a rejection", "last option left", "only option"]


def triggers_of(agenda: Agenda) -> tuple[str, ...]:
    """Those of `TRIGGERS` for which `agenda` needs plans."""
    return TRIGGERS if agenda.replans_on_failure else TRIGGERS[:1]


class Attempt(Record):
    """One reply to a request for a plan, or for its next step."""

    reply: str
    malformed: bool = False
    rejected: str | None = None  # the reason that was handed back


class Choice(Record):
    """The next step in one situation, which was asked for because a whole plan failed."""

    task: str
    state: str
    options: list[str]
    step: str
    how: How
    attempts: list[Attempt] = []

    @property
    def is_the_models(self) -> bool:
        return self.how in ("first try", "after a rejection")


class Plan(Record):
    """What to do in one situation, when one of `TRIGGERS` asks for a plan."""

    task: str
    state: str
    trigger: str
    # "llm" if the model wrote it whole, "llm-stepwise" if it was asked for a step at a time,
    # "forced" if it then chose none of the steps, or else the control that made the plan.
    source: str
    steps: Annotated[list[str], pydantic.Field(min_length=1, max_length=MAX_PLAN_STEPS)]
    attempts: list[Attempt] = []  # at the whole plan


class Recording(Record):
    """A guide before it is turned into tables. It is saved as guide.json and embeddings.npz."""

    format: Literal[1] = 1
    family: str
    llm: dict[str, Any] | None = None  # the model's identity, and what it was sent
    prompts: dict[str, str] | None = None
    plans: list[Plan]
    choices: list[Choice] = []  # shared by the plans that were asked for a step at a time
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
        } | ({"stepwise": self.who_chose} if self.choices else {})

    @property
    def who_chose(self) -> str:
        """How the steps that were asked for one at a time were settled, each counted once."""
        count = collections.Counter(choice.how for choice in self.choices)
        return (
            f"{count['first try']} right at the first try, "
            f"{count['after a rejection']} after a rejection, "
            f"{count['last option left'] + count['only option']} forced "
            f"({count['last option left']} by rejections, {count['only option']} with one option)"
        )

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

    def check_covers(self, agenda: Agenda | Names) -> None:
        """Raises `InputError` unless there is one answer to everything that `agenda` asks."""
        if isinstance(agenda, Names):
            raise InputError(
                f"this guide has plans for {one_line(self.family, 200)}, where Facts need beliefs; "
                "run `hybrid-jax precompute` for this task"
            )
        if problem := self._problem_with_plans(agenda) or self._problem_with_answers(agenda):
            remedy = "run `hybrid-jax precompute` for this task"
            raise InputError(f"this guide {one_line(problem, 500)}; {remedy}")

    def _problem_with_plans(self, agenda: Agenda) -> str | None:
        if not {*agenda.name.split(",")} <= {*self.family.split(",")}:
            return f"was made for {self.family}, not {agenda.name}"
        planned = collections.Counter((plan.task, plan.state, plan.trigger) for plan in self.plans)
        expected = collections.Counter((s.task, s.caption) for s in agenda.situations)
        for (task, state), most in expected.items():
            for trigger in triggers_of(agenda):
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


type AnyRecording = Recording | BeliefRecording


class _Format(pydantic.BaseModel):
    """The one field of a guide.json that tells which kind of guide it is."""

    format: Any = 1


def read_guide(path: Path) -> AnyRecording:
    """What a guide.json holds, of either kind."""
    has_beliefs = read_json(path, _Format).format == BeliefRecording.model_fields["format"].default
    return read_json(path, BeliefRecording) if has_beliefs else read_json(path, Recording)


def guide_in(out: Path) -> AnyRecording | None:
    """The guide that a folder to be written to holds already. An unusable folder is an error."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{one_line(out)} is a file; --out names a folder")
    try:
        return read_guide(out / "guide.json") if (out / "guide.json").exists() else None
    except InputError as error:
        raise InputError(f"{error}. It is not overwritten; choose another --out") from None


def different_guide(out: Path) -> InputError:
    """The error for a folder whose guide would be lost."""
    return InputError(
        f"{one_line(out)} holds a different guide; choose another --out (the answers are cached)"
    )


def load_recording(folder: str | Path) -> Any:
    """The guide in a folder that `precompute` or a guide's `save` wrote.

    Returns:
        A `Recording`, or for `Facts` a `BeliefRecording` with the edits in its beliefs.yaml.
        The `check_covers` of each refuses a task that needs the other kind.
    """
    folder = Path(folder)

    def existing(name: str) -> Path:
        if not (folder / name).is_file():
            raise InputError(
                f"{one_line(folder)} holds no {name}; make a guide with `hybrid-jax precompute`"
            )
        return folder / name

    recording = read_guide(existing("guide.json"))
    if isinstance(recording, BeliefRecording):
        return recording.with_edits_in(folder)
    recording.embeddings = read_embeddings(existing("embeddings.npz"))
    return recording


def shipped_recording(family: str) -> Any:
    """The guide that the package ships for a family of tasks, without embeddings, or None.

    Several families have commas between them.
    """
    paths = {path.stem: path for path in SHIPPED.glob("*.json")}
    if not {*family.split(",")} <= paths.keys():
        return None
    guides: list[Any] = [read_guide(paths[name]) for name in family.split(",")]
    return _joined(family, guides) if len(guides) > 1 else guides[0]


def _joined(family: str, guides: list[Recording]) -> Recording:
    """One guide for several families. Where two answer the same question, the first stands."""
    plans = {(p.task, p.state, p.trigger): p for guide in reversed(guides) for p in guide.plans}
    choices = {(c.task, c.state): c for guide in reversed(guides) for c in guide.choices}
    joined = {"family": family, "plans": [*plans.values()], "choices": [*choices.values()]}
    for name in ("scores", "done"):
        each = [getattr(guide, name) for guide in guides]
        by_subgoal = dict(collections.ChainMap(*(answers.by_subgoal for answers in each)))
        joined[name] = each[0].model_copy(update={"by_subgoal": by_subgoal})
    return guides[0].model_copy(update=joined)

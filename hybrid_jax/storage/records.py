"""What `run.json` and `summary.json` must hold, and reading them."""

from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic

from hybrid_jax.errors import InputError
from hybrid_jax.storage import format1

FORMAT = 2
LARGEST_FILE = 64 * 2**20  # bytes; the summary of the largest sweep has under half of that


class _Model(pydantic.BaseModel, strict=True, extra="allow"):
    pass


class _AnyFormat(_Model):
    format: int


class _Record1(_Model):
    config: dict[str, Any]
    parts: list[str]
    kinds: list[int]
    span: pydantic.PositiveInt


class _Object(_Model):
    name: str
    fingerprint: str


class _ObjectCheck(_Model):
    core: str
    versions: dict[str, str]


class _Record(_Model):
    format: Literal[2]
    first_format: int = FORMAT  # the format in which the run began
    config: dict[str, Any]
    task: dict[str, Any]  # what is needed to build the task again
    has_guide: bool
    guide_digest: str | None = None  # format 1 had none
    parts: list[str]  # the objects that must be passed again to reopen the run
    objects: dict[str, _Object]  # every Python object that the run was given
    object_checks: dict[str, _ObjectCheck] = {}
    versions: dict[str, str] = {}


class _GuideSources(_Model):
    llm: Any
    plans: str
    scores: str


class _OracleQuality(_Model):
    precision: float
    recall: float


class _Summary(_Model):
    env: str
    steps: pydantic.PositiveInt
    lanes: Annotated[list[dict[str, int | float]], pydantic.Field(min_length=1)]
    success: list[float] | None  # None for a task that has no notion of success
    returns: list[float] = pydantic.Field(alias="return")
    length: list[float]
    advances_per_episode: float | None  # None for a policy that is evaluated with no guide
    guide: _GuideSources | None
    oracle: _OracleQuality | None
    steps_per_second: float
    warnings: list[str]

    @pydantic.model_validator(mode="after")
    def _check_lanes(self) -> "_Summary":
        if not all(isinstance(lane.get("seed"), int) for lane in self.lanes):
            raise ValueError("a lane has no seed")
        for values in (self.success, self.returns, self.length):
            if values is not None and len(values) != len(self.lanes):
                raise ValueError("success, return and length need one value for each lane")
        return self


def _checked(path: Path, model: type[_Model], content: Any) -> dict[str, Any]:
    """`content`, which is JSON as bytes or as a value, if it is what `model` describes."""
    validate = model.model_validate_json if isinstance(content, bytes) else model.model_validate
    try:
        return validate(content).model_dump(by_alias=True)
    except pydantic.ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = f" at {'.'.join(map(str, first['loc']))!r:.80}" if first["loc"] else ""
        raise InputError(
            f"{path} is damaged{place}: {first['msg']}; mend it or restore it from a copy"
        ) from None


def _content(path: Path) -> bytes:
    if path.stat().st_size > LARGEST_FILE:
        raise InputError(f"{path} is over {LARGEST_FILE // 2**20} MiB, so it is not a run's file")
    return path.read_bytes().removeprefix("\N{BYTE ORDER MARK}".encode())


def read_record(path: Path) -> dict[str, Any]:
    """The content of a `run.json` of any format, as today's format has it."""
    record = _checked(path, _AnyFormat, _content(path))
    if record["format"] > FORMAT:
        raise InputError(f"{path} has a later format than {FORMAT}; upgrade hybrid-jax")
    if record["format"] == 1:
        record = format1.migrate_record(_checked(path, _Record1, record))
    return _checked(path, _Record, record)


def relabelled(path: Path, label: str | None) -> dict[str, Any]:
    """The content of a `run.json` with another label, in the format that the file has."""
    record = _checked(path, _AnyFormat, _content(path))
    if record["format"] == 1:  # its readers refuse a setting that they do not know
        return record | {"label": label}
    return record | {"config": record["config"] | {"label": label}}


def read_summary(path: Path) -> dict[str, Any]:
    return _checked(path, _Summary, _content(path))

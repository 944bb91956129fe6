"""The files that guides are made of. A bad or oversized one gets a message that names it."""

import io
import json
import os
import re
import zipfile
from pathlib import Path

import numpy as np
import pydantic

from hybrid_envs.files import write_whole
from hybrid_envs.names import LONGEST_MANUAL
from hybrid_jax.errors import InputError, one_line

MAX_JSON_BYTES = 32 * 2**20  # the largest shipped guide has 0.1 MB
MAX_PHRASES = 2000
MAX_DIMENSIONS = 8192
MAX_EMBEDDING_BYTES = 128 * 2**20  # once unpacked


def read_json[M: pydantic.BaseModel](path: Path, model: type[M]) -> M:
    """The content of a JSON file, checked against `model`."""
    with path.open("rb") as file:
        content = file.read(MAX_JSON_BYTES + 1)
    if len(content) > MAX_JSON_BYTES:
        raise InputError(f"{one_line(path)} is over the limit of {MAX_JSON_BYTES >> 20} MB")
    try:
        return model.model_validate_json(content.decode(json.detect_encoding(content)))
    except UnicodeError:
        raise InputError(f"{one_line(path)} is not Unicode text; save it as UTF-8") from None
    except pydantic.ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
        place = ".".join(map(str, first["loc"]))
        problem = f"{place}: {first['msg']}" if place else first["msg"]
        if place == "format":
            problem = "its format is not one that this version knows; upgrade hybrid-jax"
        raise InputError(f"{one_line(path)}: {one_line(problem, 300)}") from None


def read_manual(path: str | Path) -> str | None:
    """The text of a manual's file, as `Names` holds it. An empty file stands for no manual."""
    most_bytes = 4 * LONGEST_MANUAL + 4
    try:
        with open(os.path.expanduser(path), "rb") as file:
            content = file.read(most_bytes + 1)
    except OSError as error:
        raise InputError(f"{one_line(path)}: {error.strerror}; manual names a text file") from None
    try:
        text = content.decode(json.detect_encoding(content)) if len(content) <= most_bytes else None
        if text and re.search(r"[\0\ud800-\udfff]", text):
            raise UnicodeError
    except UnicodeError:
        raise InputError(f"{one_line(path)} is not plain Unicode text; save it as UTF-8") from None
    if text is None or len(text) > LONGEST_MANUAL:
        raise InputError(f"{one_line(path)} is over the limit of {LONGEST_MANUAL:,} characters")
    return "\n".join(text.strip().splitlines()) or None


def problem_with_vectors(vectors: np.ndarray, count: int) -> str | None:
    """Why `vectors` are not embeddings of `count` phrases, or None if they are."""
    if vectors.ndim != 2 or len(vectors) != count or not 1 <= vectors.shape[1] <= MAX_DIMENSIONS:
        return (
            f"an array of shape {vectors.shape}, where {count} phrases need ({count}, D) "
            f"with D from 1 to {MAX_DIMENSIONS}"
        )
    if vectors.dtype.kind not in "fiub":
        return f"values of type {vectors.dtype}, where numbers are needed"
    if not (np.abs(vectors.astype(np.float64)) < 1e30).all():
        return "values that are NaN, infinite or above 1e30"
    return None


def write_embeddings(path: Path, embeddings: dict[str, np.ndarray]) -> None:
    """Writes a vector for each phrase."""
    packed = io.BytesIO()
    np.savez(packed, phrases=list(embeddings), vectors=np.array(list(embeddings.values())))
    write_whole(path, packed.getvalue())


def read_embeddings(path: Path) -> dict[str, np.ndarray]:
    """The vector of each phrase."""
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                size = sum(member.file_size for member in archive.infolist())
            if size <= MAX_EMBEDDING_BYTES:
                file.seek(0)
                stored = np.load(file, allow_pickle=False)
                phrases, vectors = np.asarray(stored["phrases"]), np.asarray(stored["vectors"])
        except Exception:  # zipfile, zlib and numpy each have several errors for a damaged file
            raise InputError(f"{one_line(path)} is damaged; precompute again") from None
    if size > MAX_EMBEDDING_BYTES or phrases.size > MAX_PHRASES:
        raise InputError(
            f"{one_line(path)} is over the limit of {MAX_PHRASES} phrases and "
            f"{MAX_EMBEDDING_BYTES >> 20} MB"
        )
    if not phrases.size:
        return {}
    is_text = phrases.ndim == 1 and phrases.dtype.kind == "U"
    if problem := problem_with_vectors(vectors, len(phrases)) if is_text else "no list of phrases":
        raise InputError(f"{one_line(path)} holds {one_line(problem)}; precompute again")
    return dict(zip(phrases.tolist(), vectors, strict=True))

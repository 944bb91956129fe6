"""Asking a language model everything that a task's guide needs."""

import contextlib
import dataclasses
import time
from pathlib import Path
from typing import Any

import numpy as np

from hybrid_envs.captions import Captioner
from hybrid_envs.planning import Agenda
from hybrid_jax.authoring import embeddings
from hybrid_jax.authoring.answers import ask_captions, caption_requests, distinct_parameters
from hybrid_jax.authoring.controls import scripted_plan
from hybrid_jax.authoring.formats import read_json
from hybrid_jax.authoring.planner import ATTEMPTS, Planner
from hybrid_jax.authoring.prompts import FIELDS, load_prompts
from hybrid_jax.authoring.recording import (
    MINILM,
    TRIGGERS,
    Recording,
    load_recording,
)
from hybrid_jax.authoring.vetting import Vetting, vet
from hybrid_jax.errors import InputError, one_line, unknown
from hybrid_jax.language.asking import Asker
from hybrid_jax.language.clients import check_count, connect
from hybrid_jax.language.llm import LLM
from hybrid_jax.tasks import agenda_for

PLANS = ("llm", "fallback", "scripted")
DEFAULT_EMBEDDERS = (MINILM, embeddings.ONE_HOT)


def precompute(
    env: Any,
    llm: str | LLM,
    out: str | Path,
    *,
    plans: str = "llm",
    prompts: str | Path | None = None,
    free_text: bool = False,
    keep_ungrounded: bool = False,
    max_tokens: int = 8,
    workers: int = 4,
    cache: str | Path | None = None,
    captioner: Captioner | None = None,
    embedder: embeddings.Embedder | None = None,
    embedding_size: int = 16,
    quiet: bool = False,
) -> Vetting:
    """Asks a language model for a task's plans, scores and done flags, and saves them as a guide.

    Args:
        env: the task. The guide serves its whole family.
        llm: `ollama:MODEL`, `openai:MODEL`, or an object that follows the `LLM` protocol.
        out: the guide's folder. A different guide in it is never overwritten.
        plans: `llm`, `fallback` to script the plans that fail, or `scripted` to ask for none.
        prompts: a YAML file that replaces any of the prompts.
        free_text: let the model word its own steps.
        keep_ungrounded: keep free-text steps that mean nothing here, and skip the plans' check.
        max_tokens: how long an answer may be, reasoning aside. A plan has at least 200.
        workers: requests in flight at once.
        cache: the answer cache's folder.
        captioner: your own, for a task of your own.
        embedder: a function from a list of texts to an array with a row for each.
        embedding_size: the setting that you will train with. It decides whether phrases in new
            words need an embedding model.
        quiet: show no progress.

    Returns:
        A report on how good the guide is. Print it to read it.

    Example:
        print(precompute("MiniGrid-DoorKey-8x8-v0", "ollama:qwen2.5:14b", "guides/qwen"))
    """
    if plans not in PLANS:
        raise unknown("value of plans", plans, PLANS)
    if keep_ungrounded and not free_text:
        raise InputError("--keep-ungrounded needs --free-text")
    if free_text and plans == "scripted":
        raise InputError("--plans scripted asks for no plans, so leave out --free-text")
    check_count("max_tokens", max_tokens, 10**6)
    check_count("embedding_size", embedding_size, 384, least=0)
    began, out = time.perf_counter(), Path(out).expanduser()
    _stored_guide(out)  # refuses a folder that cannot be used
    agenda = agenda_for(env, captioner)
    used = ("score", "done") if plans == "scripted" else tuple(FIELDS)
    templates = load_prompts(prompts, free_text, used)
    needs_minilm = _is_sure_to_need_minilm(agenda, embedding_size, free_text)
    # What would fail after the last call is tried before the first.
    if embedder is not None:
        embeddings.embed(embedder, agenda.phrases)
    elif needs_minilm:
        embeddings.load_minilm()
    asker = Asker(connect(llm) if isinstance(llm, str) else llm, cache, workers, quiet)
    planner = Planner(
        asker, templates, agenda, free_text, keep_ungrounded, plans == "fallback", max_tokens
    )

    scores, flags = caption_requests(templates, agenda.needed, max_tokens)
    cases = [(situation, trigger) for trigger in TRIGGERS for situation in agenda.situations]
    asked = [] if plans == "scripted" else [planner.request(*case) for case in cases]
    note = f"; a rejected plan is asked for up to {ATTEMPTS - 1} more times" if asked else ""
    asker.announce([*asked, *scores.values(), *flags.values()], note)

    plan = planner.plan if asked else scripted_plan
    planned = asker.each("plans", lambda case: plan(*case), cases)
    scoring = ask_captions(asker, templates, agenda.needed, max_tokens)
    sent = {"plans": distinct_parameters(planner.replies), **scoring.sent}
    recording = Recording(
        family=agenda.name,
        llm=asker.identity | {"max_tokens": max_tokens} | ({"sent": sent} if sent["done"] else {}),
        prompts=dataclasses.asdict(templates),
        plans=planned,
        grounding=dict(sorted(planner.grounding.items())),
        scores=scoring.scores,
        done=scoring.done,
    )
    # Free text can outgrow `embedding_size` unforeseen. Then `train` embeds it, if it has to.
    size = embedding_size if needs_minilm else 0
    recording = embeddings.with_embeddings(recording, agenda, embedder, size)
    _keep_or_save(recording, out)
    vetting = vet(recording, asker.calls, asker.tokens, time.perf_counter() - began)
    return dataclasses.replace(vetting, probes=asker.probes, remarks=scoring.remarks)


def _stored_guide(out: Path) -> Recording | None:
    if out.exists() and not out.is_dir():
        raise InputError(f"{one_line(out)} is a file; --out names a folder")
    try:
        return read_json(out / "guide.json", Recording) if (out / "guide.json").exists() else None
    except InputError as error:
        raise InputError(f"{error}. It is not overwritten; choose another --out") from None


def _keep_or_save(recording: Recording, out: Path) -> None:
    """Saves the guide, unless `out` has it already. A different guide there is an error."""
    stored = None
    if described := _stored_guide(out):
        # Damaged or missing embeddings are no loss, and are written again.
        with contextlib.suppress(InputError):
            stored = load_recording(out)
        is_same = _substance(described) == _substance(recording)
        if stored and recording.embedder not in DEFAULT_EMBEDDERS:
            is_same &= all(
                np.shape(stored.embeddings.get(phrase, 0)) == new.shape
                and np.allclose(stored.embeddings[phrase], new, rtol=1e-2, atol=1e-3)
                for phrase, new in recording.embeddings.items()
            )
        if not is_same:
            raise InputError(
                f"{one_line(out)} holds a different guide; choose another --out "
                "(the answers are cached)"
            )
    if not stored or (stored.embedder, recording.embedder) == (embeddings.ONE_HOT, MINILM):
        recording.save(out)


def _substance(recording: Recording) -> tuple:
    """What makes two guides the same one. How the server was addressed is no part of it."""
    llm = recording.llm or {}
    return (
        llm.get("model"),
        llm.get("digest"),
        recording.embedder in DEFAULT_EMBEDDERS or recording.embedder,
        recording.model_dump(exclude={"llm", "embedder"}),
    )


def _is_sure_to_need_minilm(agenda: Agenda, size: int, free_text: bool) -> bool:
    """Whether there will be phrases in new words, and too many for `size` to tell apart."""
    phrases = set(agenda.phrases)
    has_new_words = free_text or not phrases <= embeddings.shipped_embeddings().keys()
    return has_new_words and embeddings.meaning_matters(len(phrases) + free_text, size)

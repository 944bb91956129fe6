"""Asking a language model everything that a task's guide needs."""

import contextlib
import dataclasses
import time
from pathlib import Path
from typing import Any

import numpy as np

from hybrid_envs.captions import Captioner
from hybrid_envs.facts import Facts
from hybrid_envs.planning import Agenda
from hybrid_jax.authoring import embeddings
from hybrid_jax.authoring.controls import scripted_plan
from hybrid_jax.authoring.formats import read_manual
from hybrid_jax.authoring.planner import ATTEMPTS, Planner
from hybrid_jax.authoring.precomputing_beliefs import precompute_beliefs
from hybrid_jax.authoring.prompts import load_prompts, load_prompts_for_facts
from hybrid_jax.authoring.recording import (
    MINILM,
    Recording,
    different_guide,
    guide_in,
    load_recording,
    triggers_of,
)
from hybrid_jax.authoring.scoring import (
    ask_done_flags,
    ask_scores,
    distinct_parameters,
    done_requests,
    score_requests,
)
from hybrid_jax.authoring.vetting import Vetting, vet
from hybrid_jax.errors import InputError, unknown
from hybrid_jax.language.asking import Asker
from hybrid_jax.language.clients import check_count, connect
from hybrid_jax.language.llm import LLM
from hybrid_jax.tasks import agenda_for, names_for

PLANS = ("llm", "fallback", "scripted")
EMBEDDING_SIZE = 16  # as in training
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
    captioner: Captioner | Facts | None = None,
    goal: str | None = None,
    manual: str | Path | None = None,
    embedder: embeddings.Embedder | None = None,
    embedding_size: int | None = None,
    quiet: bool = False,
) -> Vetting:
    """Asks a language model for a task's plans, scores and done flags, and saves them as a guide.

    For a task with `Facts`, such as Craftax-Classic, it asks for beliefs, from which plans follow.
    Then `plans`, `free_text`, `keep_ungrounded`, `embedder` and `embedding_size` are refused.

    Args:
        env: the task. The guide serves its whole family.
        llm: `ollama:MODEL`, `openai:MODEL`, or an object that follows the `LLM` protocol.
        out: the guide's folder. A different guide in it is never overwritten.
        plans: `llm` asks for whole plans, and for one step at a time where those fail.
            `fallback` scripts those that fail instead. `scripted` asks for none.
        prompts: a YAML file that replaces any of the prompts.
        free_text: let the model word its own steps.
        keep_ungrounded: keep free-text steps that mean nothing here, and skip the plans' check.
        max_tokens: how long an answer may be, reasoning aside. A plan has at least 200.
        workers: requests in flight at once.
        cache: the answer cache's folder.
        captioner: your own, or `Facts`, for a task of your own.
        goal: with `Facts`, the milestone to ask about, along with those that lead to it.
        manual: with `Facts`, a text file to read in place of their manual.
        embedder: a function from a list of texts to an array with a row for each.
        embedding_size: the setting that you will train with, 16 by default. It decides whether
            phrases in new words need an embedding model.
        quiet: show no progress.

    Returns:
        A report on how good the guide is. Print it to read it.

    Example:
        print(precompute("MiniGrid-DoorKey-8x8-v0", "ollama:qwen2.5:14b", "guides/qwen"))
    """
    if plans not in PLANS:
        raise unknown("value of plans", plans, PLANS)
    check_count("max_tokens", max_tokens, 10**6)
    began, out = time.perf_counter(), Path(out).expanduser()
    guide_in(out)  # refuses a folder that cannot be used
    if names := names_for(env, captioner, goal):
        _refuse_given(
            "has no meaning for a task with Facts",
            plans=plans != "llm",
            free_text=free_text,
            keep_ungrounded=keep_ungrounded,
            embedder=embedder is not None,
            embedding_size=embedding_size is not None,
        )
        if manual is not None:
            names = dataclasses.replace(names, manual=read_manual(manual))
        templates = load_prompts_for_facts(prompts)
        asker = Asker(connect(llm) if isinstance(llm, str) else llm, cache, workers, quiet)
        return precompute_beliefs(asker, names, out, templates, max_tokens)

    assert not isinstance(captioner, Facts)
    _refuse_given("is only for a task with Facts", goal=goal is not None, manual=manual is not None)
    if keep_ungrounded and not free_text:
        raise InputError("--keep-ungrounded needs --free-text")
    if free_text and plans == "scripted":
        raise InputError("--plans scripted asks for no plans, so leave out --free-text")
    embedding_size = EMBEDDING_SIZE if embedding_size is None else embedding_size
    check_count("embedding_size", embedding_size, 384, least=0)
    agenda = agenda_for(env, captioner)
    may_ask_for_steps = plans == "llm" and not free_text
    used = ["score", "done"] if plans == "scripted" else ["plan", "replan", "score", "done"]
    used += ["step"] if may_ask_for_steps else []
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

    scores = score_requests(templates, agenda.needed, max_tokens)
    flags = done_requests(templates, agenda.needed, max_tokens)
    cases = [
        (situation, trigger) for trigger in triggers_of(agenda) for situation in agenda.situations
    ]
    asked = [] if plans == "scripted" else [planner.request(*case) for case in cases]
    note = f"; a rejected plan is asked for up to {ATTEMPTS - 1} more times" if asked else ""
    note += ", and then one step at a time" if may_ask_for_steps else ""
    asker.announce([*asked, *scores.values(), *flags.values()], note)

    planned, choices = planner.plans(cases) if asked else ([scripted_plan(*c) for c in cases], [])
    scoring, flagging = ask_scores(asker, scores), ask_done_flags(asker, flags)
    sent = {
        "plans": distinct_parameters(planner.replies),
        "scores": scoring.sent,
        "done": flagging.sent,
    }
    texts = dataclasses.asdict(templates)
    if not choices:  # the step prompt had no part in this guide
        del texts["step"]
    recording = Recording(
        family=agenda.name,
        llm=asker.identity | {"max_tokens": max_tokens} | ({"sent": sent} if sent["done"] else {}),
        prompts=texts,
        plans=planned,
        choices=choices,
        grounding=dict(sorted(planner.grounding.items())),
        scores=scoring.answers,
        done=flagging.answers,
    )
    # Free text can outgrow `embedding_size` unforeseen. Then `train` embeds it, if it has to.
    size = embedding_size if needs_minilm else 0
    recording = embeddings.with_embeddings(recording, agenda, embedder, size)
    _keep_or_save(recording, out)
    vetting = vet(recording, asker.calls, asker.tokens, time.perf_counter() - began)
    return dataclasses.replace(vetting, probes=asker.probes, remarks=scoring.remarks)


def _refuse_given(why: str, **is_given: bool) -> None:
    """Refuses the first of these options that was given."""
    for option, given in is_given.items():
        if given:
            raise InputError(f"{option.replace('_', '-')} {why}; leave it out")


def _keep_or_save(recording: Recording, out: Path) -> None:
    """Saves the guide, unless `out` has it already. A different guide there is an error."""
    stored = None
    if described := guide_in(out):
        if not isinstance(described, Recording):
            raise different_guide(out)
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
            raise different_guide(out)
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

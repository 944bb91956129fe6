"""Asking a language model everything that a task's guide needs."""

import dataclasses
import time
from pathlib import Path
from typing import Any

from hybrid_envs.captions import Captioner
from hybrid_envs.subgoals import Subgoal
from hybrid_jax.authoring.controls import scripted_plan
from hybrid_jax.authoring.embeddings import with_embeddings
from hybrid_jax.authoring.planner import ATTEMPTS, Planner
from hybrid_jax.authoring.prompts import fill, load_prompts
from hybrid_jax.authoring.recording import TRIGGERS, Answer, Answers, Recording
from hybrid_jax.authoring.vetting import Vetting, vet
from hybrid_jax.errors import InputError, LLMError, unknown
from hybrid_jax.language.asking import Asker
from hybrid_jax.language.clients import connect
from hybrid_jax.language.llm import LLM, Request
from hybrid_jax.language.replies import read_score, read_yes
from hybrid_jax.tasks import agenda_for

PLANS = ("llm", "fallback", "scripted")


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
    quiet: bool = False,
) -> Vetting:
    """Writes a guide for `env` to the folder `out`, and reports how good it is.

    The arguments are the options of `hybrid-jax precompute`.
    """
    if plans not in PLANS:
        raise unknown("value of plans", plans, PLANS)
    if keep_ungrounded and not free_text:
        raise InputError("--keep-ungrounded needs --free-text")
    began, out = time.perf_counter(), Path(out)
    agenda = agenda_for(env, captioner)
    templates = load_prompts(prompts, free_text)
    model = connect(llm) if isinstance(llm, str) else llm
    asker = Asker(model, Path(cache) if cache else None, workers, quiet)
    subgoals = agenda.needed
    names = [subgoal.name for subgoal in subgoals]
    planner = Planner(asker, templates, names, free_text, keep_ungrounded, plans == "fallback")

    def question(template: str, subgoal: Subgoal, caption: str) -> Request:
        text = fill(template, subgoal=subgoal.name, state=caption)
        return Request((("user", text),), max_tokens, probabilities=True)

    scores = {(g.name, c): question(templates.score, g, c) for g in subgoals for c in g.captions}
    flags = {(g.name, c): question(templates.done, g, c) for g in subgoals for c in g.conditions}
    cases = [(situation, trigger) for trigger in TRIGGERS for situation in agenda.situations]
    asked = [] if plans == "scripted" else [planner.request(*case) for case in cases]
    note = f"; a rejected plan is asked for up to {ATTEMPTS - 1} more times" if asked else ""
    asker.announce([*asked, *scores.values(), *flags.values()], note)

    def answers(label: str, requests: dict[tuple[str, str], Request], read: Any) -> Answers:
        replies = asker.each(label, asker.ask, list(requests.values()))
        by_subgoal: dict[str, list[Answer]] = {name: [] for name in names}
        for (name, caption), reply in zip(requests, replies, strict=True):
            value = None if (exact := read(reply)) is None else round(exact, 4)
            by_subgoal[name].append(Answer(caption=caption, value=value, reply=reply.text))
        return Answers(source="llm", by_subgoal=by_subgoal)

    plan = planner.plan if asked else scripted_plan
    recording = Recording(
        family=agenda.name,
        llm=asker.identity | {"max_tokens": max_tokens},
        prompts=dataclasses.asdict(templates),
        plans=asker.each("plans", lambda case: plan(*case), cases),
        grounding=dict(sorted(planner.grounding.items())),
        scores=answers("scores", scores, read_score),
        done=answers("done flags", flags, read_yes),
    )
    for name, row in recording.scores.by_subgoal.items():
        if 2 * len(bad := [answer for answer in row if answer.value is None]) > len(row):
            raise LLMError(
                f"{len(bad)} of {len(row)} scores for {name!r} are malformed, such as "
                f"{bad[0].reply!r}; change the prompt or the model, or raise --max-tokens"
            )
    stored = out / "guide.json"
    if stored.exists() and stored.read_text("utf-8") != recording.to_json():
        raise InputError(
            f"{out} holds a different guide; choose another --out (the answers are cached)"
        )
    with_embeddings(recording, agenda).save(out)
    return vet(recording, asker.calls, asker.tokens, time.perf_counter() - began)

"""The part of `precompute` for a task that has `Facts`: it asks for beliefs, not for plans."""

import dataclasses
import time
from pathlib import Path

from hybrid_envs.names import Names
from hybrid_jax.authoring.belief_recording import EDITABLE, BeliefRecording
from hybrid_jax.authoring.interview import ask_beliefs
from hybrid_jax.authoring.prompts import Prompts
from hybrid_jax.authoring.recording import different_guide, guide_in
from hybrid_jax.authoring.vetting import Vetting, vet
from hybrid_jax.errors import InputError, one_line
from hybrid_jax.language.asking import Asker


def precompute_beliefs(
    asker: Asker, names: Names, out: Path, prompts: Prompts, max_tokens: int
) -> Vetting:
    """Asks for a guide and saves it in `out`, where a user's edits are never overwritten."""
    began = time.perf_counter()
    _guide_for(names, out)  # refuses a folder that cannot be used, before the first call
    recording = ask_beliefs(asker, names, prompts, max_tokens)
    stored = _guide_for(names, out)
    if stored and _substance(stored) != _substance(recording):
        raise different_guide(out)
    if not (stored and (out / EDITABLE).exists()):
        (stored or recording).save(out)
    guide = (stored or recording).with_edits_in(out)
    vetting = vet(guide, asker.calls, asker.tokens, time.perf_counter() - began)
    remarks = (*recording.remarks, f"To correct a belief, edit {out / EDITABLE}")
    return dataclasses.replace(vetting, probes=asker.probes, remarks=remarks)


def _guide_for(names: Names, out: Path) -> BeliefRecording | None:
    """The guide for `names` that `out` holds already. Any other content of ours is an error."""
    stored = guide_in(out)
    if stored is None and (out / EDITABLE).exists():
        raise InputError(
            f"{one_line(out)} holds a {EDITABLE} but no guide.json; move it away or choose "
            "another --out, and put it back afterwards"
        )
    if stored is None or (isinstance(stored, BeliefRecording) and stored.names == names):
        return stored
    raise different_guide(out)


def _substance(recording: BeliefRecording) -> tuple:
    """What makes two guides the same one. How the server was addressed is no part of it."""
    llm = recording.llm or {}
    return llm.get("model"), llm.get("digest"), recording.model_dump(exclude={"llm", "corrections"})

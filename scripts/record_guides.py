"""Records the shipped guides: python scripts/record_guides.py ollama:MODEL

Embedding the vocabulary needs the `embeddings` extra, unless every phrase is already stored.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from hybrid_envs import IDS
from hybrid_envs.minigrid.captioner import SUBGOALS
from hybrid_jax.authoring.embeddings import minilm
from hybrid_jax.authoring.formats import read_embeddings, write_embeddings
from hybrid_jax.authoring.precomputing import precompute
from hybrid_jax.authoring.recording import SHIPPED
from hybrid_jax.tasks import agenda_for

stored = SHIPPED / "embeddings.npz"
phrases = sorted({phrase for subgoal in SUBGOALS for phrase in subgoal.phrases.values()})
if not stored.exists() or sorted(read_embeddings(stored)) != phrases:
    write_embeddings(stored, dict(zip(phrases, minilm(phrases), strict=True)))

for family, env in {agenda_for(env, None).name: env for env in IDS}.items():
    with tempfile.TemporaryDirectory() as folder:
        print(precompute(env, sys.argv[1], folder, plans="fallback", workers=1), flush=True)
        shutil.copy(Path(folder) / "guide.json", SHIPPED / f"{family}.json")

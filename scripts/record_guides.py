"""Records the guides that come with the project.

    python scripts/record_guides.py ollama:MODEL          MiniGrid's and BabyAI's, where missing
    python scripts/record_guides.py ollama:MODEL craftax  Craftax-Classic's, and the benchmarks'

Embedding a grid's phrases needs the `embeddings` extra, unless every phrase is already stored.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

from hybrid_envs import IDS
from hybrid_envs.babyai.vocabulary import ERRANDS, STEPS
from hybrid_envs.loading import CRAFTAX
from hybrid_envs.minigrid.captioner import SUBGOALS
from hybrid_jax.authoring.embeddings import minilm
from hybrid_jax.authoring.formats import read_embeddings, write_embeddings
from hybrid_jax.authoring.precomputing import precompute
from hybrid_jax.authoring.recording import SHIPPED
from hybrid_jax.tasks import agenda_for

MANUALS = Path(__file__).parents[1] / "benchmarks" / "manuals"


def record(env, llm, path, **options):
    with tempfile.TemporaryDirectory() as folder:
        # Only the first token of a yes or no is read, and on a CPU the rest would double the time.
        print(precompute(env, llm, folder, workers=1, max_tokens=1, **options), flush=True)
        path.parent.mkdir(exist_ok=True)
        shutil.copy(Path(folder) / "guide.json", path)


def embed_new_phrases():
    stored = read_embeddings(path := SHIPPED / "embeddings.npz")
    phrases = {phrase for subgoal in (*SUBGOALS, *STEPS) for phrase in subgoal.phrases.values()}
    if new := sorted((phrases | {errand.phrase for errand in ERRANDS}) - stored.keys()):
        write_embeddings(path, stored | dict(zip(new, minilm(new), strict=True)))


def record_grids(llm):
    embed_new_phrases()
    families = {agenda_for(env, None).name: env for env in (*IDS, "BabyAI-BossLevel-v0")}
    for family, env in families.items():
        if not (path := SHIPPED / f"{family}.json").exists():
            record(env, llm, path)


def record_craftax(llm):
    record(CRAFTAX, llm, SHIPPED / "Craftax-Classic.json")
    manuals = {"paraphrased": MANUALS / "craftax-paraphrased.txt", "no-manual": os.devnull}
    for name, manual in manuals.items():
        path = MANUALS / f"pickaxe-{name}" / "guide.json"
        record(CRAFTAX, llm, path, goal="make stone pickaxe", manual=manual)


recorders = {"grids": record_grids, "craftax": record_craftax}
parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
parser.add_argument("llm")
parser.add_argument("tasks", nargs="?", choices=recorders, default="grids")
arguments = parser.parse_args()
recorders[arguments.tasks](arguments.llm)

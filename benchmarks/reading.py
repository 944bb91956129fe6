"""How well each reader knows Craftax-Classic's rules: python benchmarks/reading.py

It grades stored guides against manuals/craftax-true.yaml, and asks no model.
"""

import dataclasses
from pathlib import Path

import numpy as np

from hybrid_jax.authoring.belief_file import read_beliefs
from hybrid_jax.authoring.beliefs import RELATIONS
from hybrid_jax.authoring.formats import read_manual
from hybrid_jax.authoring.recording import load_recording, shipped_recording
from hybrid_jax.authoring.word_matching import beliefs_from_words

MANUALS = Path(__file__).parent / "manuals"
# The goal "make stone pickaxe", and what truly leads to it.
PICKAXE = (
    "collect wood",
    "place table",
    "make wood pickaxe",
    "collect stone",
    "make stone pickaxe",
)


def grades(beliefs, truth, milestones):
    """Precision and recall of each relation as counts, then the amounts that are right."""
    rows = [truth.names.milestones.index(name) for name in milestones]
    cells = []
    for relation in RELATIONS:
        believed, true = (getattr(x, relation)[rows] > 0.5 for x in (beliefs, truth))
        right = np.sum(believed & true)
        cells.append(f"{right}/{believed.sum()}, {right}/{true.sum()}")
    found = (beliefs.needs[rows] > 0.5) & (truth.needs[rows] > 0.5)
    return [*cells, f"{np.sum(found & (beliefs.amounts == truth.amounts)[rows])}/{found.sum()}"]


def main():
    plain = shipped_recording("Craftax-Classic").beliefs()
    names = plain.names
    truth = read_beliefs(MANUALS / "craftax-true.yaml", names)
    paraphrased = dataclasses.replace(
        names, manual=read_manual(MANUALS / "craftax-paraphrased.txt")
    )
    whole = {
        "Model, plain manual": plain,
        "Words, plain manual": beliefs_from_words(names),
        "Words, paraphrased": beliefs_from_words(paraphrased),
    }
    for_pickaxe = {
        "Model, paraphrased": load_recording(MANUALS / "pickaxe-paraphrased").beliefs(),
        "Model, no manual": load_recording(MANUALS / "pickaxe-no-manual").beliefs(),
    }
    print("Each relation has its precision (right/believed), then its recall (right/true).")
    for milestones, readers in ((names.milestones, whole), (PICKAXE, whole | for_pickaxe)):
        print(f"\n| {len(milestones)} milestones | {' | '.join(RELATIONS)} | amounts |")
        print("|---" * (len(RELATIONS) + 2) + "|")
        for label, beliefs in sorted(readers.items()):
            print(f"| {label} | {' | '.join(grades(beliefs, truth, milestones))} |")


if __name__ == "__main__":
    main()

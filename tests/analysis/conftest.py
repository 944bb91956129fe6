import itertools
import shutil

import pytest

import hybrid_jax
from support import TINY, edit


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    out = tmp_path_factory.mktemp("trained") / "run"
    hybrid_jax.train(**TINY, seeds=2, out=out, quiet=True)
    return out


@pytest.fixture
def made_up(trained, tmp_path):
    """Copies a real run, with other settings and results. Each copy has seeds of its own."""
    unused_seeds = itertools.count()

    def made_up(results=(0.5,), success=True, record=None, first_score=None, **settings):
        seeds = [next(unused_seeds) for _ in results]
        out = shutil.copytree(trained, tmp_path / f"run{seeds[0]}")
        edit(out / "run.json", lambda stored: stored["config"].update(settings))
        edit(out / "run.json", lambda stored: stored.update(record or {}))
        summary = {name: list(results) for name in ("success", "return", "length")}
        summary |= {"lanes": [{"seed": seed} for seed in seeds], "steps": 4000}
        summary |= {} if success else {"success": None}
        edit(out / "summary.json", lambda stored: stored.update(summary))
        if first_score is not None:
            edit(
                out / "guide/guide.json",
                lambda g: [*g["scores"]["by_subgoal"].values()][0][0].update(value=first_score),
            )
        names = ["success", "eval_success"] * success + ["return", "eval_return"]
        lines = [",".join(["step", "seed", "episodes", *names])] + [
            f"{step},{seed},10" + f",{result - abs(result) * (1 - step / 4000)}" * len(names)
            for step in range(1000, 4001, 1000)
            for seed, result in zip(seeds, results, strict=True)
        ]
        (out / "metrics.csv").write_text("\n".join(lines) + "\n")
        return out

    return made_up

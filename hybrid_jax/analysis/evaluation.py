"""Evaluating a stored run, and filming it."""

from pathlib import Path
from typing import Any

import jax
from PIL import Image, ImageDraw, ImageFont

from hybrid_envs.minigrid.farama import make_farama
from hybrid_envs.minigrid.task import EVALUATION_SEED
from hybrid_jax.analysis.agent import Agent, load_agent
from hybrid_jax.analysis.restoring import restore
from hybrid_jax.assembly import Parts
from hybrid_jax.backend.compiling import use_every_core
from hybrid_jax.storage.metrics import rounded
from hybrid_jax.training.runner import Runner, lanes_of

FILM_WIDTH, PANEL_HEIGHT = 384, 56
FILM_EPISODES, LONGEST_FILM = 3, 300  # frames


@jax.enable_x64(False)
def evaluate(
    run: str | Path, episodes: int | None = None, gif: str | Path | None = None, **objects: Any
) -> dict[str, Any]:
    """Each lane's means over `episodes` episodes, from the run's last checkpoint.

    `objects` are the `env`, `network` or `captioner` that the run was trained with, if any.
    """
    use_every_core()
    config, program, params, steps = restore(run, Parts(**objects), episodes)
    if gif:
        film(load_agent(run, **objects), Path(gif))
    runner = Runner(program, config)
    runner.compile(training=False)
    means = runner.evaluate(runner.spread(params))
    about = {
        "env": config.env,
        "steps": steps,
        "episodes": config.eval_episodes,
        "lanes": lanes_of(config),
    }
    return about | rounded(means)


def _frame(env: Any, title: str, score: float | None) -> Image.Image:
    grid = Image.fromarray(env.get_frame(tile_size=FILM_WIDTH // env.width))
    frame = Image.new("RGB", (FILM_WIDTH, grid.height + PANEL_HEIGHT))
    frame.paste(grid, ((FILM_WIDTH - grid.width) // 2, 0))
    draw, font = ImageDraw.Draw(frame), ImageFont.load_default(16)
    draw.text((8, grid.height + 6), title, font=font)
    if score is not None:
        draw.text((8, grid.height + 30), f"score {score:.2f}", font=font)
        for share, colour in ((1.0, "#333333"), (score, "#4c9be8")):
            draw.rectangle(
                (100, grid.height + 34, 100 + share * (FILM_WIDTH - 108), grid.height + 46), colour
            )
    return frame


def film(agent: Agent, path: Path) -> None:
    """A GIF of the first evaluation episodes, played in Farama's environment."""
    env = make_farama(agent.env_id)
    frames: list[Image.Image] = []
    for episode in range(FILM_EPISODES):
        env.reset(seed=EVALUATION_SEED + episode)
        agent.reset(env)
        while len(frames) < LONGEST_FILM:
            action = agent.act(env)
            frames.append(_frame(env, agent.subgoal or env.mission, agent.score))
            _, reward, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                frames += [_frame(env, f"reward {reward:.2f}", None)] * 3
                break
    path.parent.mkdir(parents=True, exist_ok=True)
    frames[0].save(path, "GIF", save_all=True, append_images=frames[1:], duration=200, loop=0)

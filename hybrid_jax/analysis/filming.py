"""A GIF of an agent, with its active subgoal and that subgoal's score."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from hybrid_envs.task import EVALUATION_SEED
from hybrid_jax.analysis.agent import Agent

WIDTH, PANEL_HEIGHT = 384, 56
EPISODES, MOST_FRAMES = 3, 300


def _frame(picture: np.ndarray, title: str, score: float | None) -> Image.Image:
    scene = Image.fromarray(picture)
    frame = Image.new("RGB", (WIDTH, scene.height + PANEL_HEIGHT))
    frame.paste(scene, ((WIDTH - scene.width) // 2, 0))
    draw, font = ImageDraw.Draw(frame), ImageFont.load_default(16)
    draw.text((8, scene.height + 6), title, font=font)
    if score is not None:
        draw.text((8, scene.height + 30), f"score {score:.2f}", font=font)
        for share, colour in ((1.0, "#333333"), (score, "#4c9be8")):
            bar = 100, scene.height + 34, 100 + share * (WIDTH - 108), scene.height + 46
            draw.rectangle(bar, colour)
    return frame


def film(agent: Agent, path: Path) -> None:
    """The first evaluation episodes, played in the environment that the task reproduces."""
    env = agent.task.original()
    frames: list[Image.Image] = []
    for episode in range(EPISODES):
        observation, _ = env.reset(seed=EVALUATION_SEED + episode)
        agent.reset(env)
        assert agent.mirror is not None
        while len(frames) < MOST_FRAMES:
            action = agent.act(env)
            title = agent.subgoal or observation["mission"]
            frames.append(_frame(agent.mirror.picture(WIDTH), title, agent.score))
            observation, reward, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                frames += [_frame(agent.mirror.picture(WIDTH), f"reward {reward:.2f}", None)] * 3
                break
    path.parent.mkdir(parents=True, exist_ok=True)
    frames[0].save(path, "GIF", save_all=True, append_images=frames[1:], duration=200, loop=0)

"""A GIF of an agent, with its active subgoal and that subgoal's score."""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray
from PIL import Image, ImageDraw, ImageFont

from hybrid_envs.task import EVALUATION_SEED
from hybrid_jax.analysis.agent import Agent
from hybrid_jax.ppo.policies import sample
from hybrid_jax.ppo.rollout import Episodes, take
from hybrid_jax.ppo.totals import noise_at
from hybrid_jax.training.restoring import Restored
from hybrid_jax.training.schedule import at_the_end, traced_settings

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


def _in_the_original(agent: Agent) -> Iterator[Image.Image]:
    """Frames of the first evaluation episodes, in the environment that the task reproduces."""
    env = agent.task.original()
    for episode in range(EPISODES):
        observation, _ = env.reset(seed=EVALUATION_SEED + episode)
        agent.reset(env)
        assert agent.mirror is not None
        terminated = truncated = False
        while not (terminated or truncated):
            action = agent.act(env)
            title = agent.subgoal or observation["mission"]
            yield _frame(agent.mirror.picture(WIDTH), title, agent.score)
            observation, reward, terminated, truncated, _ = env.step(action)
        yield from [_frame(agent.mirror.picture(WIDTH), f"reward {reward:.2f}", None)] * 3


def _in_the_task(restored: Restored, paint: Callable) -> Iterator[Image.Image]:
    """The same for a task that paints its own states."""
    settings, guided = at_the_end(traced_settings(restored.config)), restored.guided(0)
    env = restored.program.tested.replace(guided=guided, settings=settings)
    ppo, params, phrases = restored.program.ppo, take(restored.params, 0), restored.phrases

    @jax.jit
    def step(now: Episodes, carry: Any, key: PRNGKeyArray, time: int) -> tuple:
        policy, _, carry = ppo.forward(env, params, take(now.observation, None), carry)
        noise = noise_at(key, jnp.asarray(time), 1)
        after, feedback = env.step(now.state, sample(policy, noise)[0][0], noise.step_key[0])
        score = now.state.progress and guided.score(now.state.env, now.state.progress)
        ended = feedback.terminated | feedback.truncated
        told = now.observation.phrase, score
        return after, carry, (paint(now.state.env), *told, feedback.events[0], ended)

    reset = jax.jit(env.reset)
    for episode in range(EPISODES):
        key, total = jax.random.PRNGKey(EVALUATION_SEED + episode), 0.0
        now = reset(key)
        carry = ppo.no_carry(env, params, take(now.observation, None))
        for time in itertools.count():
            now, carry, shown = step(now, carry, key, time)
            picture, phrase, score, reward, ended = jax.device_get(shown)
            zoom, total = max(1, WIDTH // picture.shape[1]), total + reward
            picture = picture.astype(np.uint8).repeat(zoom, axis=0).repeat(zoom, axis=1)
            title = f"return {total:.1f}" if phrase is None else phrases[phrase]
            yield _frame(picture, title, score)
            if ended:
                yield from [_frame(picture, f"return {total:.1f}", None)] * 3
                break


def film(restored: Restored, path: Path) -> None:
    """Films the run's first lane."""
    paint = restored.program.env.guided.task.painter()
    shots = _in_the_task(restored, paint) if paint else _in_the_original(Agent(restored, 0))
    frames = list(itertools.islice(shots, MOST_FRAMES))
    path.parent.mkdir(parents=True, exist_ok=True)
    frames[0].save(path, "GIF", save_all=True, append_images=frames[1:], duration=200, loop=0)

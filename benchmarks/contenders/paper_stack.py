"""Stable-Baselines3's PPO on Farama's MiniGrid, at the paper's settings.

It stops after `seconds`, or once 95 of its last 100 training episodes are won.
"""

import json
import sys
import time

import gymnasium
import torch
from minigrid.wrappers import ImgObsWrapper
from stable_baselines3 import PPO

settings = json.loads(sys.argv[1])
torch.set_num_threads(1)  # faster than more, for networks this small
env = gymnasium.wrappers.FlattenObservation(ImgObsWrapper(gymnasium.make(settings["env"])))
model = PPO(
    "MlpPolicy", env, n_steps=256, batch_size=64, n_epochs=4, ent_coef=0.01, device="cpu", seed=0
)


def success():
    return sum(episode["r"] > 0 for episode in model.ep_info_buffer) / 100


began = time.perf_counter()
model.learn(
    10**9,
    lambda *_: (
        model.num_timesteps % 256 > 0
        or (success() < 0.95 and time.perf_counter() - began < settings["seconds"])
    ),
)
print(
    json.dumps({"rate": model.num_timesteps / (time.perf_counter() - began), "success": success()})
)

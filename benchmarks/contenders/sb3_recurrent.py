"""sb3-contrib's RecurrentPPO on Farama's MiniGrid, with 147 inputs."""

import gymnasium
import torch
from minigrid.wrappers import ImgObsWrapper
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.vec_env import DummyVecEnv
from timing import serve, settings

given = settings()
torch.set_num_threads(given["threads"])
batch = given["envs"] * given["rollout"]


def make():
    return gymnasium.wrappers.FlattenObservation(ImgObsWrapper(gymnasium.make(given["env"])))


model = RecurrentPPO(
    "MlpLstmPolicy",
    DummyVecEnv([make] * given["envs"]),
    n_steps=given["rollout"],
    batch_size=batch // given["minibatches"],
    n_epochs=1,
    # An LSTM and a layer each for the actor and the critic: 51,000 weights, where ours has 53,000.
    policy_kwargs={"lstm_hidden_size": 32, "net_arch": [64]},
    device="cpu",
)
serve(2 * batch, lambda: model.learn(2 * batch, reset_num_timesteps=False))

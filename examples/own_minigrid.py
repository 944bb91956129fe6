"""A new MiniGrid task, from its class to an agent that wins in that class."""

from minigrid.core.grid import Grid
from minigrid.core.mission import MissionSpace
from minigrid.core.world_object import Door, Goal, Key, Lava
from minigrid.minigrid_env import MiniGridEnv

import hybrid_jax


class Vault(MiniGridEnv):
    def __init__(self, **options):
        super().__init__(MissionSpace(lambda: "reach the goal"), width=11, height=7, **options)

    def _gen_grid(self, width, height):
        self.grid = Grid(width, height)
        self.grid.wall_rect(0, 0, width, height)
        self.grid.vert_wall(4, 0)
        self.grid.vert_wall(7, 1, height - 2, Lava)
        self.grid.set(7, self._rand_int(1, height - 1), None)  # the way across the lava
        self.put_obj(Door("red", is_locked=True), 4, self._rand_int(1, height - 1))
        self.put_obj(Goal(), width - 2, height - 2)
        self.place_obj(Key("red"), size=(4, height))
        self.place_agent(size=(4, height))


env, wins = Vault(max_steps=200), 0
result = hybrid_jax.train(env=env, out="runs/vault", resume=True)
agent = hybrid_jax.load_agent("runs/vault", env=env)
for seed in range(10_000, 10_100):
    env.reset(seed=seed)
    agent.reset(env)
    terminated = truncated = False
    while not (terminated or truncated):
        _, reward, terminated, truncated, _ = env.step(agent.act(env))
    wins += reward > 0
print(f"won {wins} of 100 episodes in Vault")

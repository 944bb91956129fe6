"""Any task, with one milestone of its `Facts` as the only reward and the end of the episode."""

from typing import Any

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Int, PRNGKeyArray

from hybrid_envs.facts import Facts
from hybrid_envs.task import Outcome, Task

# All of a task that has nothing to do with its reward or its end.
UNCHANGED = (
    *("action_space", "max_steps", "reset", "first_states", "rewind", "scene_of", "own_state"),
    *("observe", "observe_seeking", "features", "observes_flags", "mark_of", "milestones"),
    *("milestone_names", "action_names", "describe", "painter", "original", "mirror"),
    "interface",
)


def aimed_at(reached: Array, outcome: Outcome) -> Outcome:
    """The outcome of a step, if reaching the goal is all that counts."""
    reached = reached.astype(bool)
    return Outcome(
        reached.astype(jnp.float32), outcome.terminated | reached, outcome.truncated, reached
    )


class GoalTask(Task):
    task: Task
    facts: Facts = struct.field(pytree_node=False)
    goal: str = struct.field(pytree_node=False)

    def step(self, state: Any, action: Array, key: PRNGKeyArray) -> tuple[Any, Outcome]:
        after, outcome = self.task.step(state, action, key)
        return after, aimed_at(self.facts.read("milestones", self.task, after)[self.goal], outcome)

    def with_time_limit(self, steps: Int[Array, ""]) -> "GoalTask":
        return self.replace(task=self.task.with_time_limit(steps))


def _of_the_task(name: str) -> property:
    return property(lambda self: getattr(self.task, name))


for _name in UNCHANGED:
    setattr(GoalTask, _name, _of_the_task(_name))

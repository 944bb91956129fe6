# As in the paper, the planner gets one scene with coordinates (that of reset seed 0) and no examples.
plan: &plan |-
  Write a plan for an agent in MiniGrid-DoorKey-6x6. Give up to twelve subgoals, each a short
  command on a line of its own.

  Task: use the key to open the door and then get to the goal
  State: The agent is at (1, 3), facing south. There is a yellow key at (2, 3), a yellow door at
  (3, 1) and a green goal at (4, 4). {state}
  Plan:
replan: *plan

"""Farama's ids that the tests replay step for step, each with the steps that it gets by default."""

_BY_BUDGET = {
    100_000: """
        DoorKey-5x5-v0 DoorKey-6x6-v0 DoorKey-8x8-v0 Empty-5x5-v0 Empty-6x6-v0 Empty-8x8-v0
        Empty-Random-5x5-v0 Empty-Random-6x6-v0 Unlock-v0
    """,
    200_000: """
        DistShift1-v0 DistShift2-v0 Fetch-5x5-N2-v0 Fetch-6x6-N2-v0 Fetch-8x8-N3-v0
        KeyCorridorS3R1-v0 KeyCorridorS3R2-v0 KeyCorridorS3R3-v0 LavaGapS5-v0 LavaGapS6-v0
        LavaGapS7-v0 MultiRoom-N2-S4-v0 MultiRoom-N4-S5-v0 MultiRoom-N4-S5-v1 RedBlueDoors-6x6-v0
        RedBlueDoors-8x8-v0 UnlockPickup-v0 MemoryS7-v0 MemoryS9-v0
    """,
    500_000: """
        BlockedUnlockPickup-v0 DoorKey-16x16-v0 Empty-16x16-v0 GoToDoor-5x5-v0 GoToDoor-6x6-v0
        GoToDoor-8x8-v0 LavaCrossingS9N1-v0 LockedRoom-v0 MultiRoom-N6-v0 ObstructedMaze-1Dl-v0
        ObstructedMaze-1Dlh-v0 ObstructedMaze-1Dlhb-v0 SimpleCrossingS9N1-v0 GoToObject-6x6-N2-v1
        GoToObject-8x8-N2-v1 MemoryS11-v0 MemoryS13-v0 MemoryS13Random-v0 MemoryS17Random-v0
    """,
    1_000_000: """
        FourRooms-v0 KeyCorridorS4R3-v0 KeyCorridorS5R3-v0 KeyCorridorS6R3-v0 LavaCrossingS11N5-v0
        LavaCrossingS9N2-v0 LavaCrossingS9N3-v0 ObstructedMaze-1Q-v0 ObstructedMaze-1Q-v1
        ObstructedMaze-2Dl-v0 ObstructedMaze-2Dlh-v0 ObstructedMaze-2Dlhb-v0 ObstructedMaze-2Dlhb-v1
        SimpleCrossingS11N5-v0 SimpleCrossingS9N2-v0 SimpleCrossingS9N3-v0 PutNear-6x6-N2-v1
        PutNear-8x8-N3-v1
    """,
    3_000_000: """
        ObstructedMaze-2Q-v0 ObstructedMaze-2Q-v1 ObstructedMaze-2Q-v2 ObstructedMaze-Full-v0
        ObstructedMaze-Full-v1
    """,
}
BUDGETS = {
    f"MiniGrid-{name}": steps for steps, names in _BY_BUDGET.items() for name in names.split()
}
IDS = tuple(sorted(BUDGETS))

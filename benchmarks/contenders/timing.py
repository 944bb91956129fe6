"""What the contenders share: one result at once, and another for each line of input."""

import itertools
import json
import sys
import time


def settings():
    return json.loads(sys.argv[1])


def serve(work, function):
    """Prints the rate at which `function`, which must block, does that much `work`."""
    for _ in itertools.chain([None], sys.stdin):
        began = time.perf_counter()
        function()
        print(json.dumps({"rate": work / (time.perf_counter() - began)}), flush=True)

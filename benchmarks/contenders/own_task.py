"""The seconds that `train` and `check_task` take, imports aside. Takes settings as JSON."""

import json
import sys
import time

from hybrid_envs import check_task
from hybrid_jax import train

settings, began = json.loads(sys.argv[1]), time.perf_counter()
rate = train(**settings, quiet=True).summary["steps_per_second"]
trained = time.perf_counter()
check_task(settings["env"])
print(json.dumps({"rate": rate, "train": trained - began, "check": time.perf_counter() - trained}))

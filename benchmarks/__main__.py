"""python -m benchmarks [NAME ...]: print the tables of docs/benchmarks.md, from fresh seeds."""

import sys
import tempfile
from importlib import import_module
from pathlib import Path

import numpy as np

NAMES = (
    "reading",
    "model",
    "deadlines",
    "conflict",
    "mixed",
    "analyses",
    "features",
    "hierarchical",
)

seed = np.random.default_rng().integers(2**31)
print(f"Seed {seed}.")
for name in sys.argv[1:] or NAMES:
    module = import_module(f"benchmarks.{name}")
    print(f"\n## {module.__doc__.rstrip('.')} (`{name}`)\n")
    heading = getattr(module, "HEADING", ("Job", "ezdiffusion", "Beside", "Ratio", "Target"))
    print(f"| {' | '.join(heading)} |\n{'|---' * len(heading)}|")
    with tempfile.TemporaryDirectory() as folder:
        for row in module.run(np.random.default_rng(seed), Path(folder)):
            print(row, flush=True)

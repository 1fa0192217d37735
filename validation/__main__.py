"""python -m validation [NAME ...]"""

import sys
import warnings
from importlib import import_module

import ezdiffusion as ezd

NAMES = (
    "extremes",
    "intervals",
    "optimum",
    "contaminants",
    "screening",
    "edges",
    "deadlines",
    "designs",
    "references",
    "methods",
    "calibration",
    "deadlines_full",
    "findings",
    "population",
    "choices",
    "solver",
    "conflict_optimum",
    "conflict_recovery",
    "conflict_findings",
)

warnings.simplefilter("ignore", ezd.DataWarning)
misses = []
for name in sys.argv[1:] or NAMES:
    module = import_module(f"validation.{name}")
    print(f"\n## {module.__doc__.splitlines()[0].rstrip('.')} (`{name}`)\n")
    try:
        module.run()
    except SystemExit as miss:
        misses.append(f"{name}: {miss}")
if misses:
    sys.exit("\n".join(misses))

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
    "deadlines_full",  # last, since it misses its targets and so ends the run
)

warnings.simplefilter("ignore", ezd.DataWarning)
for name in sys.argv[1:] or NAMES:
    module = import_module(f"validation.{name}")
    print(f"\n## {module.__doc__.splitlines()[0].rstrip('.')} (`{name}`)\n")
    module.run()

"""Set up a private environment in .venv, and run something in it. Needs only Python 3.11+.

python3 run.py fit examples/study    any ezdiffusion command
python3 run.py test                  the tests
python3 run.py lint                  ruff, mypy and import-linter
python3 run.py docs                  the manual, as a site in site/
python3 run.py benchmark             the benchmarks, beside their peers
python3 run.py validate              the long statistical studies
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venv"
PROGRAMS = HOME / ("Scripts" if os.name == "nt" else "bin")

# Each task has the extra that it needs, and its commands.
TASKS = {
    "test": ("test", ["pytest -n auto"]),
    "lint": ("lint", ["ruff check .", "ruff format --check .", "mypy", "lint-imports"]),
    "docs": ("docs", ["mkdocs build --strict --quiet"]),
    "benchmark": ("benchmark", ["python -m benchmarks"]),
    "validate": ("test", ["python -m validation"]),
}


def install(extra: str) -> None:
    """Install the project with an extra, unless that was done since pyproject.toml changed."""
    stamp, wanted = HOME / f"installed-{extra}", (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print("Installing ezdiffusion and its libraries into .venv ...", file=sys.stderr)
    venv.create(HOME, with_pip=True)
    pip = [PROGRAMS / "python", "-m", "pip", "install", "--quiet", "--editable"]
    if subprocess.run([*pip, f"{ROOT}[{extra}]"], stdout=sys.stderr).returncode:
        sys.exit("The installation failed; see pip's message above.")
    stamp.write_bytes(wanted)


def main(arguments: list[str]) -> int:
    if arguments and arguments[0] in TASKS:
        extra, commands = TASKS[arguments[0]]
        install(extra)
        for program, *words in map(str.split, commands):
            if code := subprocess.call([PROGRAMS / program, *words, *arguments[1:]], cwd=ROOT):
                return code
        return 0
    install("all")
    return subprocess.call([PROGRAMS / "ezdiffusion", *arguments])


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("ezdiffusion needs Python 3.11 or newer.")
    sys.exit(main(sys.argv[1:]))

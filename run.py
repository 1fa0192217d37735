"""Set up a private environment in .venv, and run something in it. Needs only Python 3.11+.

python3 run.py fit examples/study    any ezdiffusion command
python3 run.py test                  the tests, and then test-checked
python3 run.py test-checked          the tests marked `checked`, with kernels that check indices
python3 run.py lint                  ruff, mypy and import-linter
python3 run.py docs                  the manual, as a site in site/
python3 run.py benchmark             the benchmarks, beside their peers
python3 run.py validate              the long statistical studies
"""

import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venv"
PROGRAMS = HOME / ("Scripts" if os.name == "nt" else "bin")

# A command gets one of these extras only when it turns out to need it.
EXTRAS = ("bayes", "cluster", "spss")

# Each task has the extra that it needs, and its commands.
TASKS = {
    "test": ("test", ["pytest -n auto"]),
    "test-checked": ("test", ["pytest -m checked"]),
    "lint": ("lint", ["ruff check .", "ruff format --check .", "mypy", "lint-imports"]),
    "docs": ("docs", ["mkdocs build --strict"]),  # with --quiet, a warning would not fail it
    "benchmark": ("benchmark", ["python -m benchmarks"]),
    "validate": ("test", ["python -m validation"]),
}


def install(extra: str = "") -> None:
    """Install the project with any extra, unless that was done since pyproject.toml changed."""
    stamp = HOME / f"installed-{extra or 'base'}"
    wanted = (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    what = f"the {extra} extra" if extra else "ezdiffusion and its libraries"
    print(f"Installing {what} into .venv ...", file=sys.stderr)
    venv.create(HOME, with_pip=True)
    # Without --prefer-binary, pip takes a library's newest version even if it needs a compiler.
    pip = [PROGRAMS / "python", "-m", "pip", "install", "--quiet", "--prefer-binary", "--editable"]
    project = f"{ROOT}[{extra}]" if extra else ROOT
    if subprocess.run([*pip, project], stdout=sys.stderr).returncode:
        sys.exit("The installation failed; see pip's message above.")
    stamp.write_bytes(wanted)


def run_command(arguments: list[str]) -> int:
    """Run ezdiffusion. If it stops to ask for an extra, install that and run it again."""
    install()
    for extra in EXTRAS:
        if (HOME / f"installed-{extra}").exists():
            install(extra)  # this keeps it up to date
    added = []
    while True:
        with tempfile.TemporaryDirectory() as folder:
            request = Path(folder, "extra")  # see src/ezdiffusion/base/extras.py
            environment = os.environ | {"EZDIFFUSION_EXTRA_FILE": str(request)}
            code = subprocess.call([PROGRAMS / "ezdiffusion", *arguments], env=environment)
            if not request.exists():
                return code
            extra = request.read_text(encoding="utf-8")
        if extra in added:
            sys.exit(
                f"The {extra} extra is installed but does not load. Delete {HOME} and try again."
            )
        install(extra)
        added.append(extra)


def run_task(name: str, arguments: list[str]) -> int:
    """Run the commands of a task, up to the first that fails."""
    extra, commands = TASKS[name]
    install(extra)
    environment = dict(os.environ)
    if name == "test-checked":
        environment["EZDIFFUSION_CHECKED"] = "1"  # see src/ezdiffusion/engine/compiling.py
    for command in commands:
        program, *words = command.split()
        code = subprocess.call([PROGRAMS / program, *words, *arguments], cwd=ROOT, env=environment)
        if code != 0:
            return code
    return 0


def main(arguments: list[str]) -> int:
    if arguments == ["test"]:
        return run_task("test", []) or run_task("test-checked", [])
    if arguments and arguments[0] in TASKS:
        return run_task(arguments[0], arguments[1:])
    return run_command(arguments)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("ezdiffusion needs Python 3.11 or newer.")
    sys.exit(main(sys.argv[1:]))

"""Compiling kernels once, and keeping them.

Compiled code does not check its indices, so a wrong one silently reads or overwrites other memory.
With EZDIFFUSION_CHECKED=1 in the environment, it raises an IndexError instead, and runs more slowly.
"""

import hashlib
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from ezdiffusion.base.messages import Message
from ezdiffusion.base.watching import notify

Function = TypeVar("Function", bound=Callable[..., Any])

CHECKED = os.environ.get("EZDIFFUSION_CHECKED") == "1"


def compile_options() -> dict[str, Any]:
    """Numba's options for every function that is compiled, by `njit` or by `cfunc`."""
    # With NumPy's error model, a division by zero gives infinity and does not raise.
    return {"error_model": "numpy", "boundscheck": CHECKED}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, so threads run side by side."""
    folder = _cache_folder()
    decorator = numba.njit(
        cache=folder is not None, nogil=True, no_cfunc_wrapper=True, **compile_options()
    )
    # The folder is a global setting, which other users of numba must find as they left it.
    previous_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = folder
    try:
        return cast(Function, decorator(function))
    finally:
        numba.config.CACHE_DIR = previous_folder


def helper(function: Function, **options: bool) -> Function:
    """Compile a function that only kernels call."""
    decorator = numba.njit(
        no_cpython_wrapper=True, no_cfunc_wrapper=True, **compile_options(), **options
    )
    return cast(Function, decorator(function))


def lean(function: Function) -> Function:
    """A helper that makes no array, and so need not count references to those it is given."""
    return helper(function, _nrt=False)


def inlined(function: Function) -> Function:
    """A lean helper that is compiled into its callers."""
    return helper(function, _nrt=False, forceinline=True)


@cache
def _cache_folder() -> str | None:
    """Where compiled kernels are kept, or None if that folder cannot be written.

    It is named after the sources of all kernels, since numba would not notice that a helper in
    another file has changed. Nor would it notice checked mode, which therefore has its own folder.
    """
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    name = hashlib.sha256(sources).hexdigest()[:16]
    if CHECKED:
        name += "-checked"
    root = (
        os.environ.get("NUMBA_CACHE_DIR")
        or os.environ.get("XDG_CACHE_HOME")
        or os.environ.get("LOCALAPPDATA")
        or os.path.expanduser("~/.cache")
    )
    folder = Path(root, "ezdiffusion", name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return str(folder)


@cache
def _announce_once() -> None:
    if _cache_folder():
        notify(Message("compiling", "Compiling the numerical kernels; this happens once."))
    else:
        notify(
            Message(
                "compiling_without_cache",
                "Compiling the numerical kernels; set NUMBA_CACHE_DIR to keep them.",
            )
        )


class _CompilationListener(event.Listener):  # type: ignore[misc]
    """Tells the user why the first fit takes so long."""

    def on_start(self, compilation: Any) -> None:
        # This hears everything that numba compiles, and generated functions may have no module.
        if str(compilation.data["dispatcher"].py_func.__module__).startswith(__package__):
            _announce_once()

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompilationListener())

"""Decorators that compile functions with numba, and the cache that keeps the results on disk.

Compiled code does not check its indices, so a wrong one silently reads or overwrites other memory.
With EZDIFFUSION_CHECKED=1 in the environment, it raises an IndexError instead, and runs more slowly.
"""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils, event

from ezdiffusion.base.messages import Message
from ezdiffusion.base.watching import notify

Function = TypeVar("Function", bound=Callable[..., Any])

CHECKED = os.environ.get("EZDIFFUSION_CHECKED") == "1"
# With NumPy's error model, a division by zero gives infinity and does not raise.
OPTIONS = {"error_model": "numpy", "boundscheck": CHECKED}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, so threads run side by side."""
    with _our_cache() as can_cache:
        decorator = numba.njit(cache=can_cache, nogil=True, no_cfunc_wrapper=True, **OPTIONS)
        return cast(Function, decorator(function))


def helper(function: Function, **options: bool) -> Function:
    """Compile a function that only kernels call."""
    decorator = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS, **options)
    return cast(Function, decorator(function))


def lean(function: Function) -> Function:
    """Compile a helper that creates no arrays. It is faster without reference counting."""
    return helper(function, _nrt=False)


def inlined(function: Function) -> Function:
    """As `lean`, but the code is copied into each caller, which saves the cost of a call."""
    return helper(function, _nrt=False, forceinline=True)


def uncached(function: Function) -> Function:
    """Compile a function that depends on a user's code, whose changes the cache would not see."""
    plain = getattr(function, "py_func", function)  # the user may have compiled it already
    return cast(Function, numba.njit(nogil=True, **OPTIONS)(plain))


def callback(function: Callable[..., Any], signature: Any) -> Any:
    """Compile a function that kernels call by its `address`."""
    # A closure may contain a user's code. It is not cached, since changes to it would go unnoticed.
    is_ours = function.__module__.startswith("ezdiffusion.") and not function.__closure__
    with _our_cache() as can_cache:
        return numba.cfunc(signature, cache=is_ours and can_cache, **OPTIONS)(function)


def calling(signature: Any) -> Callable[..., Any]:
    """Build `call(address, *arguments)`, with which a kernel runs the `callback` at an address."""

    def build(context: Any, builder: Any, _: Any, given: Any) -> Any:
        address, arguments = given
        kinds = [context.get_value_type(kind) for kind in signature.args]
        function = ir.FunctionType(context.get_value_type(signature.return_type), kinds)
        pointer = builder.inttoptr(address, function.as_pointer())
        return builder.call(pointer, cgutils.unpack_tuple(builder, arguments, len(kinds)))

    def call(_: Any, address: Any, *arguments: Any) -> Any:
        return signature.return_type(numba.intp, numba.types.StarArgTuple(signature.args)), build

    return cast(Callable[..., Any], numba.extending.intrinsic(call))


@contextmanager
def _our_cache() -> Iterator[bool]:
    """Make numba use our cache folder for a while, and yield whether that folder can be written."""
    # The folder is a global setting, which other users of numba must find as they left it.
    previous_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = _cache_folder()
    try:
        yield _cache_folder() is not None
    finally:
        numba.config.CACHE_DIR = previous_folder


@cache
def _cache_folder() -> str | None:
    """Where compiled kernels are kept, or None if that folder cannot be written.

    The folder's name is a hash of the engine's source files, since numba would not notice that a
    helper in another file has changed. Nor would numba notice EZDIFFUSION_CHECKED, so that setting
    has its own folder.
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
        # Numba calls this for every function that it compiles, including those of other packages.
        # The `__module__` of a generated function may be None.
        if str(compilation.data["dispatcher"].py_func.__module__).startswith(__package__):
            _announce_once()

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompilationListener())

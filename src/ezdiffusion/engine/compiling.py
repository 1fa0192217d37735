"""Compiling kernels once, and keeping them."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils, event

Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def _cache_folder() -> str | None:
    """A folder named after all kernel sources: numba misses a change in a callee's file."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    variables = ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "LOCALAPPDATA")
    root = next(filter(None, map(os.environ.get, variables)), os.path.expanduser("~/.cache"))
    folder = Path(root, "ezdiffusion", hashlib.sha256(sources).hexdigest()[:16])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return str(folder)


@cache
def _announce() -> None:
    again = "this happens once" if _cache_folder() else "set NUMBA_CACHE_DIR to keep them"
    print(f"Compiling the numerical kernels; {again}.", file=sys.stderr)


class _Notice(event.Listener):  # type: ignore[misc]
    def on_start(self, compilation: Any) -> None:
        # This hears everything that numba compiles, and generated functions may have no module.
        if str(compilation.data["dispatcher"].py_func.__module__).startswith(__package__):
            _announce()

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Notice())


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, so threads run side by side."""
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _cache_folder()
    try:
        options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        return cast(Function, numba.njit(cache=bool(_cache_folder()), **options)(function))
    finally:
        numba.config.CACHE_DIR = theirs


def helper(function: Function, **options: bool) -> Function:
    """Compile a function that only kernels call."""
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


def lean(function: Function) -> Function:
    """A helper that makes no array, and so need not count references to those it is given."""
    return helper(function, _nrt=False)


def inlined(function: Function) -> Function:
    """A lean helper that is compiled into its callers."""
    return helper(function, _nrt=False, forceinline=True)


def uncached(function: Function) -> Function:
    """Compile a function that depends on a user's code, whose changes the cache would not see."""
    plain = getattr(function, "py_func", function)  # the user may have compiled it already
    return cast(Function, numba.njit(nogil=True, error_model="numpy")(plain))


def callback(function: Callable[..., Any], signature: Any) -> Any:
    """Compile a function that kernels call by its `address`."""
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _cache_folder()
    try:
        # A closure holds a user's code, and the cache knows only ours.
        is_ours = function.__module__.startswith(__package__) and not function.__closure__
        cache = is_ours and bool(_cache_folder())
        return numba.cfunc(signature, cache=cache, error_model="numpy")(function)
    finally:
        numba.config.CACHE_DIR = theirs


def calling(signature: Any) -> Callable[..., Any]:
    """A function for kernels, `call(address, *arguments)`, which runs a `callback` there."""

    def build(context: Any, builder: Any, _: Any, given: Any) -> Any:
        address, arguments = given
        kinds = [context.get_value_type(kind) for kind in signature.args]
        function = ir.FunctionType(context.get_value_type(signature.return_type), kinds)
        pointer = builder.inttoptr(address, function.as_pointer())
        return builder.call(pointer, cgutils.unpack_tuple(builder, arguments, len(kinds)))

    def call(_: Any, address: Any, *arguments: Any) -> Any:
        return signature.return_type(numba.intp, numba.types.StarArgTuple(signature.args)), build

    return cast(Callable[..., Any], numba.extending.intrinsic(call))

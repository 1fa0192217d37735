"""`Lanes`: eight floats that kernels treat as one number.

Each of the eight positions is a *lane*. Numba cannot vectorise a loop that calls `exp` or `log`,
and the density spends most of its time in those. This type is a vector of LLVM, the compiler behind
numba, so its arithmetic uses the processor's instructions for several numbers at once (SIMD).

Lanes have `+ - * /` and `abs`, with each other and with plain numbers. `< <= > >=` give a *mask*,
which only `where` and `every` take. As for floats, any comparison with NaN is false.

The functions here write LLVM instructions, and only compiled code can call them. A call leaves out
the first argument: `sqrt(x)`, `load(array, index)`. In checked mode (see compiling.py), an index
out of range raises an IndexError.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from ezdiffusion.engine.compiling import CHECKED

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic

WIDTH = 8
Lanes = Any  # for the type checker, since only compiled code ever holds one

_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(64), WIDTH)
_INDEX = ir.IntType(32)

# A float has 52 bits of fraction, and above them its binary exponent plus 1023.
_FRACTION_BITS = 52
_EXPONENT_BIAS = 1023


class _VectorType(types.Type):  # type: ignore[misc]
    """Numba's type of lanes, and of masks."""


_lanes = _VectorType("lanes")
_mask = _VectorType("lane_mask")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS if kind == _lanes else _INTEGERS)


def _pack(builder: Any, values: list[Any]) -> Any:
    vector = _FLOATS(ir.Undefined)
    for i, value in enumerate(values):
        vector = builder.insert_element(vector, value, _INDEX(i))
    return vector


def _lowering(build: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap `build` for numba. An argument that is a plain number is first copied to every lane."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = []
        for value, kind in zip(arguments, signature.args, strict=True):
            if not isinstance(kind, _VectorType):
                number = context.cast(builder, value, kind, types.float64)
                value = _pack(builder, [number] * WIDTH)
            vectors.append(value)
        return build(builder, *vectors)

    return lower


def _are_numeric(*kinds: Any) -> bool:
    return all(kind == _lanes or isinstance(kind, types.Integer | types.Float) for kind in kinds)


def _unary_operator(function: Any, build: Callable[..., Any]) -> None:
    """Give one of Python's operators a meaning for lanes."""
    type_callable(function)(lambda _: lambda x: _lanes if x == _lanes else None)
    lower_builtin(function, _VectorType)(_lowering(build))


def _binary_operator(function: Any, build: Callable[..., Any], result: Any = _lanes) -> None:
    """Define one of Python's operators for lanes. Either operand may also be a plain number."""

    def result_type(x: Any, y: Any) -> Any:
        return result if _lanes in (x, y) and _are_numeric(x, y) else None

    type_callable(function)(lambda _: result_type)
    lower_builtin(function, _VectorType, _VectorType)(_lowering(build))
    lower_builtin(function, _VectorType, types.Number)(_lowering(build))
    lower_builtin(function, types.Number, _VectorType)(_lowering(build))


def _function_of_lanes(build: Callable[..., Any]) -> Callable[..., Any]:
    """Let kernels call `build` with one argument, which is lanes or a plain number."""
    type_callable(build)(lambda _: lambda x: _lanes if _are_numeric(x) else None)
    lower_builtin(build, types.Any)(_lowering(build))
    return build


def _call_llvm(builder: Any, name: str, x: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, [x])


def _arithmetic(instruction: str) -> Callable[..., Any]:
    # "contract" lets a product and a sum become one instruction. Nothing is reordered.
    return lambda builder, x, y: getattr(builder, instruction)(x, y, flags=["contract"])


def _comparison(sign: str) -> Callable[..., Any]:
    # A mask has all its bits set in each lane where the comparison holds.
    return lambda builder, x, y: builder.sext(builder.fcmp_ordered(sign, x, y), _INTEGERS)


_unary_operator(operator.neg, lambda builder, x: builder.fneg(x))
_unary_operator(abs, lambda builder, x: _call_llvm(builder, "fabs", x))
_binary_operator(operator.add, _arithmetic("fadd"))
_binary_operator(operator.iadd, _arithmetic("fadd"))
_binary_operator(operator.sub, _arithmetic("fsub"))
_binary_operator(operator.isub, _arithmetic("fsub"))
_binary_operator(operator.mul, _arithmetic("fmul"))
_binary_operator(operator.imul, _arithmetic("fmul"))
_binary_operator(operator.truediv, _arithmetic("fdiv"))
_binary_operator(operator.itruediv, _arithmetic("fdiv"))
_binary_operator(operator.lt, _comparison("<"), result=_mask)
_binary_operator(operator.le, _comparison("<="), result=_mask)
_binary_operator(operator.gt, _comparison(">"), result=_mask)
_binary_operator(operator.ge, _comparison(">="), result=_mask)


@_function_of_lanes
def splat(builder: Any, x: Any) -> Any:
    """A number in every lane."""
    return x


@_function_of_lanes
def sqrt(builder: Any, x: Any) -> Any:
    """The square root, which is NaN for a negative number."""
    return _call_llvm(builder, "sqrt", x)


@_function_of_lanes
def floor(builder: Any, x: Any) -> Any:
    """The largest whole number that is not above x."""
    return _call_llvm(builder, "floor", x)


@_function_of_lanes
def two_to_the(builder: Any, n: Any) -> Any:
    """2ⁿ, only for whole n from −1022 to 1023. It is written straight into a float's exponent."""
    # Adding 2⁵² leaves a whole number in the lowest bits of the float.
    biased = builder.fadd(n, _FLOATS(2.0**_FRACTION_BITS + _EXPONENT_BIAS))
    bits = builder.shl(builder.bitcast(biased, _INTEGERS), _INTEGERS(_FRACTION_BITS))
    return builder.bitcast(bits, _FLOATS)


@_function_of_lanes
def binary_exponent(builder: Any, x: Any) -> Any:
    """⌊log₂ x⌋, only for finite x from 2⁻¹⁰²² up. It is read straight from a float's exponent."""
    biased = builder.lshr(builder.bitcast(x, _INTEGERS), _INTEGERS(_FRACTION_BITS))
    # Writing a whole number into the lowest bits of the float 2⁵² gives 2⁵² plus that number.
    bits = builder.or_(biased, builder.bitcast(_FLOATS(2.0**_FRACTION_BITS), _INTEGERS))
    offset = _FLOATS(2.0**_FRACTION_BITS + _EXPONENT_BIAS)
    return builder.fsub(builder.bitcast(bits, _FLOATS), offset)


def _is_set(builder: Any, mask: Any) -> Any:
    return builder.icmp_signed("<", mask, _INTEGERS(0))


@intrinsic
def where(_: Any, mask: Any, x: Any, y: Any) -> Any:
    """`x` in the lanes where the mask holds, and `y` in the others."""
    if mask != _mask or not _are_numeric(x, y):
        return None

    def build(builder: Any, mask: Any, x: Any, y: Any) -> Any:
        return builder.select(_is_set(builder, mask), x, y)

    return _lanes(mask, x, y), _lowering(build)


@intrinsic
def every(_: Any, mask: Any) -> Any:
    """Whether the mask holds in all lanes."""

    def build(builder: Any, mask: Any) -> Any:
        bits = builder.bitcast(_is_set(builder, mask), ir.IntType(WIDTH))
        return builder.icmp_signed("==", bits, bits.type(-1))

    return types.boolean(_mask), _lowering(build)


def _check_index(context: Any, builder: Any, index: Any, last: Any) -> None:
    """In checked mode, raise an IndexError unless `index` is from 0 to `last`."""
    if not CHECKED:
        return
    below = builder.icmp_signed("<", index, index.type(0))
    above = builder.icmp_signed(">", index, last)
    with cgutils.if_unlikely(builder, builder.or_(below, above)):
        # The message is a constant, because `lean` helpers cannot allocate memory to build one.
        context.call_conv.return_user_exc(builder, IndexError, ("lanes are out of bounds",))


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    """A pointer to the eight floats of an array that begin at a flat index."""
    fields = context.make_array(kind)(context, builder, array)
    _check_index(context, builder, index, builder.sub(fields.nitems, index.type(WIDTH)))
    return builder.bitcast(builder.gep(fields.data, [index]), _FLOATS.as_pointer())


def _is_contiguous_floats(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float64 and array.layout == "C"


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Eight floats of an array, from a flat `index` on. The array must hold all eight."""
    if not _is_contiguous_floats(array):
        return None

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, first = arguments
        return builder.load(_address(context, builder, array, values, first), align=8)

    return _lanes(array, types.intp), build


@intrinsic
def store(_: Any, array: Any, index: Any, x: Any) -> Any:
    """Write `x` into an array, from a flat `index` on. The array must have room for all eight."""
    if not (_is_contiguous_floats(array) and array.mutable):
        return None

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, first, vector = arguments
        builder.store(vector, _address(context, builder, array, values, first), align=8)

    return types.void(array, types.intp, _lanes), build


@intrinsic
def lane(_: Any, x: Any, index: Any) -> Any:
    """One lane of `x`, as a float."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, position = arguments
        _check_index(context, builder, position, position.type(WIDTH - 1))
        return builder.extract_element(vector, position)

    return types.float64(_lanes, types.intp), build


@intrinsic
def across(_: Any, vectors: Any, index: Any) -> Any:
    """A new vector made of the lane at `index` from each of eight `vectors`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        packed, position = arguments
        _check_index(context, builder, position, position.type(WIDTH - 1))
        each = cgutils.unpack_tuple(builder, packed, WIDTH)
        return _pack(builder, [builder.extract_element(x, position) for x in each])

    return _lanes(types.UniTuple(_lanes, WIDTH), types.intp), build

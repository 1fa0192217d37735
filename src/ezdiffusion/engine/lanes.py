"""`Lanes`: eight floats that kernels treat as one number.

Numba's loops do not vectorise through `exp` or `log`, and the density is little else. This type
is LLVM's own vector, so its arithmetic becomes whatever SIMD instructions the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic

WIDTH = 8
Lanes = Any  # to the type checker; only compiled code ever holds one

_FLOATS, _INTEGERS = (ir.VectorType(kind, WIDTH) for kind in (ir.DoubleType(), ir.IntType(64)))
_INDEX = ir.IntType(32)


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_lanes, _mask = _VectorType("lanes"), _VectorType("lane_mask")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS if kind == _lanes else _INTEGERS)


def _pack(builder: Any, values: list[Any]) -> Any:
    vector = _FLOATS(ir.Undefined)
    for i, value in enumerate(values):
        vector = builder.insert_element(vector, value, _INDEX(i))
    return vector


def _vectors(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """The arguments, with plain numbers repeated in every lane."""
    return [
        value
        if isinstance(kind, _VectorType)
        else _pack(builder, [context.cast(builder, value, kind, types.float64)] * WIDTH)
        for value, kind in zip(arguments, signature.args, strict=True)
    ]


def _elementwise(
    *functions: Any, arity: int, result: Any = _lanes
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Give operators, or else the decorated function, the meaning for lanes that it builds.

    Kernels call such a function without its first argument.
    """

    def register(build: Callable[..., Any]) -> Any:
        def typed(*kinds: Any) -> Any:
            vector = any(isinstance(kind, _VectorType) for kind in kinds)
            numbers = all(isinstance(kind, _VectorType | types.Number) for kind in kinds)
            return result if numbers and (vector or not functions) else None

        def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return build(builder, *_vectors(context, builder, signature, arguments))

        typer = [lambda a: typed(a), lambda a, b: typed(a, b), lambda a, b, c: typed(a, b, c)]
        for function in functions or [build]:
            type_callable(function)(lambda _: typer[arity - 1])
            if not functions:
                lower_builtin(function, *[types.Any] * arity)(lowered)
            elif arity == 1:
                lower_builtin(function, _VectorType)(lowered)
            else:
                lower_builtin(function, _VectorType, _VectorType)(lowered)
                lower_builtin(function, _VectorType, types.Number)(lowered)
                lower_builtin(function, types.Number, _VectorType)(lowered)
        return build

    return register


def _llvm(builder: Any, name: str, x: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, [x])


_FUSED = ["contract"]  # a product and a sum may become one instruction; nothing is reordered
_elementwise(operator.add, operator.iadd, arity=2)(lambda b, x, y: b.fadd(x, y, flags=_FUSED))
_elementwise(operator.sub, operator.isub, arity=2)(lambda b, x, y: b.fsub(x, y, flags=_FUSED))
_elementwise(operator.mul, operator.imul, arity=2)(lambda b, x, y: b.fmul(x, y, flags=_FUSED))
_elementwise(operator.truediv, arity=2)(lambda b, x, y: b.fdiv(x, y))
_elementwise(operator.neg, arity=1)(lambda b, x: b.fneg(x))
for _function, _sign in ((operator.lt, "<"), (operator.gt, ">")):
    _elementwise(_function, arity=2, result=_mask)(
        lambda b, x, y, sign=_sign: b.sext(b.fcmp_ordered(sign, x, y), _INTEGERS)
    )


def _is_set(builder: Any, mask: Any) -> Any:
    return builder.icmp_signed("<", mask, _INTEGERS(0))


@_elementwise(arity=1)
def splat(builder: Any, x: Any) -> Any:
    """A number in every lane."""
    return x


@_elementwise(arity=3)
def where(builder: Any, mask: Any, x: Any, y: Any) -> Any:
    return builder.select(_is_set(builder, mask), x, y)


@_elementwise(arity=1, result=types.boolean)
def every(builder: Any, mask: Any) -> Any:
    bits = builder.bitcast(_is_set(builder, mask), ir.IntType(WIDTH))
    return builder.icmp_signed("==", bits, bits.type(-1))


@_elementwise(arity=1)
def sqrt(builder: Any, x: Any) -> Any:
    return _llvm(builder, "sqrt", x)


@_elementwise(arity=1)
def floor(builder: Any, x: Any) -> Any:
    return _llvm(builder, "floor", x)


@_elementwise(arity=1)
def two_to_the(builder: Any, n: Any) -> Any:
    """2ⁿ for whole n from −1022 to 1023, written straight into a float's exponent."""
    bits = builder.bitcast(builder.fadd(n, _FLOATS(2.0**52 + 1023)), _INTEGERS)
    return builder.bitcast(builder.shl(bits, _INTEGERS(52)), _FLOATS)


@_elementwise(arity=1)
def binary_exponent(builder: Any, x: Any) -> Any:
    """⌊log₂ x⌋ for positive x, read straight from a float's exponent."""
    bits = builder.lshr(builder.bitcast(x, _INTEGERS), _INTEGERS(52))
    shifted = builder.or_(bits, builder.bitcast(_FLOATS(2.0**52), _INTEGERS))
    return builder.fsub(builder.bitcast(shifted, _FLOATS), _FLOATS(2.0**52 + 1023))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _FLOATS.as_pointer())


def _is_floats(array: Any) -> bool:
    return bool(array.dtype == types.float64 and array.layout == "C")


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Eight floats from a flat `index` on. Nothing checks that the array holds them."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return (_lanes(array, types.intp), build) if _is_floats(array) else None


@intrinsic
def store(_: Any, array: Any, index: Any, x: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return (types.void(array, types.intp, _lanes), build) if _is_floats(array) else None


@intrinsic
def lane(_: Any, x: Any, index: Any) -> Any:
    return types.float64(_lanes, types.intp), lambda c, b, s, given: b.extract_element(*given)


@intrinsic
def across(_: Any, vectors: Any, index: Any) -> Any:
    """One lane of each of eight vectors, as a vector."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        each = cgutils.unpack_tuple(builder, arguments[0], WIDTH)
        return _pack(builder, [builder.extract_element(x, arguments[1]) for x in each])

    return _lanes(types.UniTuple(_lanes, WIDTH), types.intp), build


@intrinsic
def sums(_: Any, vectors: Any) -> Any:
    """The sum over the lanes of each of eight vectors, as a vector."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        each, order = (
            cgutils.unpack_tuple(builder, arguments[0], WIDTH),
            ir.VectorType(_INDEX, WIDTH),
        )
        even, odd = (order(list(range(first, 2 * WIDTH, 2))) for first in (0, 1))
        while len(each) > 1:
            each = [
                builder.fadd(builder.shuffle_vector(x, y, even), builder.shuffle_vector(x, y, odd))
                for x, y in zip(each[::2], each[1::2], strict=True)
            ]
        return each[0]

    return _lanes(types.UniTuple(_lanes, WIDTH)), build

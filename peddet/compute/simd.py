"""A vector of float32 lanes for compiled loops.

numba's own vectoriser needs long rows and plain strides, and a pyramid has neither. The operations here are
LLVM's portable ones, so they compile for any processor. They exist only inside `jit.compiled` functions.
"""

import operator
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from llvmlite import binding, ir

import peddet.compute.jit  # noqa: F401 - it must be the first to import numba

# isort: split
from numba import extending, types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

_FEATURES = os.environ.get("NUMBA_CPU_FEATURES", binding.get_host_cpu_features().flatten())
LANES = 16 if "+avx512f" in _FEATURES else 8

intrinsic: Any = extending.intrinsic  # its own hints count the typing context among the arguments
Vector = Any  # takes + - * / min max abs np.floor and np.sqrt, with vectors and numbers


class _VectorType(types.Type):
    def can_convert_from(self, typing: Any, other: types.Type) -> Conversion | None:
        return Conversion.safe if isinstance(other, types.Number) else None


_INT, _NAME = ir.IntType(32), f"v{LANES}f32"
_FLOATS, _INTS, _VECTOR = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_INT, LANES), _VectorType("Vector")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """LANES values along the last axis from `index` on, with zeros past that axis's end."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, whole, mask = _place(context, builder, signature, arguments)
        slot = cgutils.alloca_once(builder, _FLOATS)
        with builder.if_else(whole, likely=True) as (inside, at_the_end):
            with inside:
                builder.store(builder.load(address, align=4), slot)
            with at_the_end:
                part = _call(builder, f"masked.load.{_NAME}.p0", _FLOATS, address, _INT(4), mask, _FLOATS(None))
                builder.store(part, slot)
        return builder.load(slot)

    return _VECTOR(array, index), build


@intrinsic
def load_unchecked(typing: Any, array: Any, index: Any) -> Any:
    """`load` without its check, for an array that has LANES spare values after the last one that is asked for."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_place(context, builder, signature, arguments)[0], align=4)

    return _VECTOR(array, index), build


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """The reverse of `load`. Lanes past the end are dropped."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, whole, mask = _place(context, builder, signature, arguments)
        with builder.if_else(whole, likely=True) as (inside, at_the_end):
            with inside:
                builder.store(arguments[2], address, align=4)
            with at_the_end:
                _call(builder, f"masked.store.{_NAME}.p0", ir.VoidType(), arguments[2], address, _INT(4), mask)

    return types.none(array, index, _VECTOR), build


@intrinsic
def added(typing: Any, left: Any, right: Any) -> Any:
    """Two tuples of vectors, item by item."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(*(cgutils.unpack_tuple(builder, argument) for argument in arguments), strict=True)
        return context.make_tuple(builder, left, [builder.fadd(*pair) for pair in pairs])

    return left(left, right), build


@intrinsic
def deinterleave(typing: Any, vectors: Any) -> Any:
    """Of n vectors in a row, every nth lane from the first, then from the second, and so on."""
    return vectors(vectors), _reordering(np.arange(vectors.count * LANES).reshape(LANES, -1).T)


@intrinsic
def interleave(typing: Any, vectors: Any) -> Any:
    """The reverse of `deinterleave`."""
    return vectors(vectors), _reordering(np.arange(vectors.count * LANES).reshape(-1, LANES).T.reshape(-1, LANES))


@intrinsic
def interpolated(typing: Any, first: Any, second: Any, positions: Any) -> Any:
    """Linear interpolation in two vectors in a row, at positions from 0 to under 2 * LANES - 1."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        *sources, where = arguments
        index = builder.fptosi(where, _INTS)
        left, right = (_picked(builder, sources, at) for at in (index, builder.add(index, _INTS(1))))
        share = builder.fsub(where, builder.sitofp(index, _FLOATS))
        return builder.fadd(left, builder.fmul(share, builder.fsub(right, left)))

    return _VECTOR(_VECTOR, _VECTOR, _VECTOR), build


@intrinsic
def paired(typing: Any, low: Any, high: Any) -> Any:
    """Each lane holds the bits of two int16, cut from a lane of `low`, which may not be negative, and of `high`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first, second = (builder.fptosi(argument, _INTS) for argument in arguments)
        return builder.bitcast(builder.or_(first, builder.shl(second, _INTS(16))), _FLOATS)

    return _VECTOR(_VECTOR, _VECTOR), build


@intrinsic(prefer_literal=True)
def dot(typing: Any, values: Any, start: Any, stride: Any, weights: Any, lines: Any, length: Any) -> Any:
    """Of flat int16 `weights` and as many `values`: `lines` runs of `length`, `stride` apart. Checks no bounds.

    `lines` and `length` are constants, the caller never writes `weights`, and the sum must fit an int32.
    """
    size = length.literal_value

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def run(number: int, first: Any, constant: bool = False) -> Any:
            data = context.make_array(signature.args[number])(context, builder, arguments[number]).data
            address = builder.bitcast(builder.gep(data, [first]), ir.VectorType(ir.IntType(16), size).as_pointer())
            shorts = builder.load(address, align=2)
            if constant:  # so that they can stay in registers from one call to the next
                shorts.set_metadata("invariant.load", builder.module.add_metadata([]))
            return builder.sext(shorts, ir.VectorType(_INT, size))

        sums, place = ir.VectorType(_INT, size // 2)(None), arguments[1]
        for line in range(lines.literal_value):
            products = builder.mul(run(0, place), run(3, _INT(line * size), constant=True))
            halves = (_shuffled(builder, products, products, range(first, size, 2)) for first in (0, 1))
            sums, place = builder.add(sums, builder.add(*halves)), builder.add(place, arguments[2])
        return _call(builder, f"vector.reduce.add.v{size // 2}i32", _INT, sums)

    return types.int32(values, types.intp, types.intp, weights, lines, length), build


@intrinsic
def greatest(typing: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, f"vector.reduce.fmax.{_NAME}", ir.FloatType(), *arguments)

    return types.float32(_VECTOR), build


@intrinsic
def above(typing: Any, left: Any, right: Any) -> Any:
    """An integer whose bit k says whether lane k of `left` is greater than that of `right`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *arguments), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(_VECTOR, _VECTOR), build


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The number of the lowest bit that is set."""
    return types.int64(types.int64), lambda context, builder, _, arguments: builder.cttz(*arguments, cgutils.false_bit)


@lower_cast(types.Number, _VectorType)
def _in_every_lane(context: Any, builder: Any, kind: Any, target: Any, number: Any) -> Any:
    return _repeated(builder, context.cast(builder, number, kind, types.float32))


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, _INT(0))
    return builder.shuffle_vector(first, first, _INTS(None))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), arguments)


def _place(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any, Any]:
    """The address of array[index], whether a whole vector fits from there, and which lanes do."""
    kind, index_kind = signature.args[:2]
    if (kind.dtype, kind.layout, kind.ndim) != (types.float32, "C", len(index_kind)):
        raise TypeError(f"expected a contiguous float32 array and a full index, got {kind} and {index_kind}")
    array = context.make_array(kind)(context, builder, arguments[0])
    parts = zip(cgutils.unpack_tuple(builder, arguments[1]), index_kind, strict=True)
    index = [context.cast(builder, part, own, types.intp) for part, own in parts]
    address = builder.bitcast(cgutils.get_item_pointer(context, builder, kind, array, index), _FLOATS.as_pointer())
    room = builder.sub(builder.extract_value(array.shape, kind.ndim - 1), index[-1])
    mask = builder.icmp_signed("<", _INTS(list(range(LANES))), _repeated(builder, builder.trunc(room, _INT)))
    return address, builder.icmp_signed(">=", room, room.type(LANES)), mask


def _shuffled(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    numbers = [int(lane) for lane in lanes]
    return builder.shuffle_vector(first, second, ir.VectorType(_INT, len(numbers))(numbers))


def _reordering(orders: np.ndarray) -> Callable[..., Any]:
    """Code for vectors whose lanes come from a tuple of vectors, numbered through as in the rows of `orders`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sources, results = cgutils.unpack_tuple(builder, arguments[0]), []
        for order in orders:
            result = _FLOATS(None)
            for number, source in enumerate(sources):
                lanes = np.where(order // LANES == number, LANES + order % LANES, np.arange(LANES))
                result = _shuffled(builder, result, source, lanes)
            results.append(result)
        return context.make_tuple(builder, signature.return_type, results)

    return build


def _picked(builder: Any, sources: Sequence[Any], index: Any) -> Any:
    # LLVM knows this pattern as one permutation of each source, where the processor has that.
    within, halves = builder.and_(index, _INTS(LANES - 1)), []
    for source in sources:
        half = _FLOATS(None)
        for lane in map(_INT, range(LANES)):
            value = builder.extract_element(source, builder.extract_element(within, lane))
            half = builder.insert_element(half, value, lane)
        halves.append(half)
    return builder.select(builder.icmp_signed("<", index, _INTS(LANES)), *halves)


def _define(function: Any, count: int, build: Callable[..., Any]) -> None:
    """Let a Python function of `count` numbers take vectors too."""

    def result(*kinds: Any) -> Any:
        fits = _VECTOR in kinds and all(isinstance(kind, _VectorType | types.Number) for kind in kinds)
        return _VECTOR(*[_VECTOR] * count) if fits else None

    typer = (lambda a: result(a)) if count == 1 else (lambda a, b: result(a, b))
    type_callable(function)(lambda context: typer)
    lower_builtin(function, *[_VectorType] * count)(lambda context, builder, _, arguments: build(builder, *arguments))


_define(operator.add, 2, ir.IRBuilder.fadd)
_define(operator.iadd, 2, ir.IRBuilder.fadd)
_define(operator.sub, 2, ir.IRBuilder.fsub)
_define(operator.mul, 2, ir.IRBuilder.fmul)
_define(operator.truediv, 2, ir.IRBuilder.fdiv)
_define(operator.neg, 1, ir.IRBuilder.fneg)
_define(max, 2, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define(min, 2, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define(abs, 1, lambda builder, a: _call(builder, f"fabs.{_NAME}", _FLOATS, a))
_define(np.floor, 1, lambda builder, a: _call(builder, f"floor.{_NAME}", _FLOATS, a))
_define(np.sqrt, 1, lambda builder, a: _call(builder, f"sqrt.{_NAME}", _FLOATS, a))

"""Turning numpy code into an ONNX graph, by running it on stand-ins that record what is done to them.

A portable graph has fixed shapes and no control flow. The same code is traced for both kinds of graph, and asks
`portable()` where they must differ.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count
from typing import Any, TypeAlias

import numpy as np
import onnx
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import helper, numpy_helper, shape_inference

OPSET, IR_VERSION = 17, 8
Tensor: TypeAlias = Any  # a Traced, which may be passed wherever plain numpy code takes an array
Axes: TypeAlias = int | tuple[int, ...] | None

_UFUNCS = {
    "absolute": "Abs",
    "add": "Add",
    "bitwise_and": "And",
    "bitwise_or": "Or",
    "bitwise_xor": "Xor",
    "divide": "Div",
    "equal": "Equal",
    "exp": "Exp",
    "floor": "Floor",
    "floor_divide": "Div",  # for whole numbers that are not negative
    "greater": "Greater",
    "greater_equal": "GreaterOrEqual",
    "invert": "Not",
    "isnan": "IsNaN",
    "less": "Less",
    "less_equal": "LessOrEqual",
    "log": "Log",
    "matmul": "MatMul",
    "maximum": "Max",
    "minimum": "Min",
    "multiply": "Mul",
    "negative": "Neg",
    "rint": "Round",
    "sqrt": "Sqrt",
    "subtract": "Sub",
}
_END = np.iinfo(np.int32).max
_STEPS_A_ROUND = 4  # of `settled`, between two looks at whether anything changed


@dataclass(frozen=True)
class Value:
    """An edge of the graph."""

    info: onnx.ValueInfoProto
    constant: onnx.TensorProto | None = None


@dataclass
class Recording:
    """One graph, or the body of a branch or loop. A body may use the values of the graphs around it."""

    portable: bool = False
    numbers: Iterator[int] = field(default_factory=count)
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    constants: list[onnx.TensorProto] = field(default_factory=list)
    # So that nothing is stored or computed twice.
    _stored: dict[tuple, Value] = field(default_factory=dict)
    _computed: dict[tuple, list[Value]] = field(default_factory=dict)

    def new_name(self, kind: str) -> str:
        return f"{kind}_{next(self.numbers)}"

    def placeholder(self, dtype: Any, shape: Sequence[int | None], name: str | None = None) -> Value:
        element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return Value(helper.make_tensor_value_info(name or self.new_name("value"), element_type, shape))

    def constant(self, array: np.ndarray) -> Value:
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._stored:
            tensor = numpy_helper.from_array(array, self.new_name("constant"))
            self.constants.append(tensor)
            self._stored[key] = Value(self.placeholder(array.dtype, array.shape, tensor.name).info, tensor)
        return self._stored[key]

    def add(self, operator: str, inputs: Sequence[Value | None], **attributes: Any) -> list[Value]:
        """Adds a node, and gives its outputs with the types and shapes that ONNX infers. None skips an input."""
        key = operator, *(value and value.info.name for value in inputs), repr(attributes)
        if key not in self._computed:
            self._computed[key] = self._new_node(operator, inputs, attributes)
        return self._computed[key]

    def _new_node(self, operator: str, inputs: Sequence[Value | None], attributes: Mapping[str, Any]) -> list[Value]:
        schema = onnx.defs.get_schema(operator, OPSET)
        names = [self.new_name(operator) for _ in range(schema.min_output)]
        sources = [value.info.name if value else "" for value in inputs]
        # onnxruntime 1.18 names a fused node after its parts, and then refuses two that came from unnamed ones.
        node = helper.make_node(operator, sources, names, name=names[0], **attributes)
        types = {value.info.name: value.info.type for value in inputs if value}
        known = {value.info.name: value.constant for value in inputs if value and value.constant}
        inferred = shape_inference.infer_node_outputs(schema, node, types, known)
        self.nodes.append(node)
        return [Value(helper.make_value_info(name, inferred[name])) for name in names]

    def graph(self, name: str, inputs: Sequence[Value], outputs: Sequence[Value]) -> onnx.GraphProto:
        return helper.make_graph(
            self.nodes, name, [value.info for value in inputs], [value.info for value in outputs], self.constants
        )


_current: ContextVar[Recording] = ContextVar("recording")


def current() -> Recording:
    return _current.get()


def portable() -> bool:
    return current().portable


@contextmanager
def _recording(graph: Recording) -> Iterator[Recording]:
    token = _current.set(graph)
    try:
        yield graph
    finally:
        _current.reset(token)


class Traced(NDArrayOperatorsMixin):
    """Unlike in numpy, every float is a float32, and a length that depends on the input is None."""

    def __init__(self, value: Value) -> None:
        self.value = value
        kind = value.info.type.tensor_type
        self.dtype = helper.tensor_dtype_to_np_dtype(kind.elem_type)
        self.shape: tuple[Any, ...] = tuple(d.dim_value if d.HasField("dim_value") else None for d in kind.shape.dim)
        self.ndim = len(self.shape)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Tensor:
        if method != "__call__" or options or ufunc.__name__ not in _UFUNCS:
            return NotImplemented
        return op(_UFUNCS[ufunc.__name__], *alike(*operands))

    def __array_function__(self, function: Callable, types: Any, arguments: Any, options: Any) -> Tensor:
        if function not in _FUNCTIONS:
            return NotImplemented
        return _FUNCTIONS[function](*arguments, **options)

    def __array__(self, *arguments: Any, **options: Any) -> np.ndarray:
        raise TypeError("this numpy function cannot be traced")

    def __bool__(self) -> bool:
        raise TypeError("a traced value is not known until the graph runs; branch on it with `either`")

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Tensor:
        """Basic indexing, or one array of indices or of flags along the first axis."""
        if isinstance(key, Traced | np.ndarray):
            return op("Compress" if key.dtype == bool else "Gather", self, key, axis=0)
        key = key if isinstance(key, tuple) else (key,)
        result = self._sliced([part for part in key if part is not None])
        remaining = [part for part in key if not isinstance(part, int)]
        new_axes = [axis for axis, part in enumerate(remaining) if part is None]
        return op("Unsqueeze", result, new_axes) if new_axes else result

    def _sliced(self, parts: Sequence[int | slice]) -> Tensor:
        cuts = [
            (part.start or 0, _END if part.stop is None else part.stop, axis, part.step or 1)
            for axis, part in enumerate(parts)
            if isinstance(part, slice) and part not in (slice(None), slice(self.shape[axis]))
        ]
        result = op("Slice", self, *np.transpose(cuts)) if cuts else self
        for axis, part in reversed(list(enumerate(parts))):
            if isinstance(part, int):
                result = op("Gather", result, part, axis=axis)
        return result

    @property
    def size(self) -> Tensor:
        return op("Size", self) if None in self.shape else math.prod(self.shape)

    @property
    def T(self) -> Tensor:
        return op("Transpose", self)

    def transpose(self, *axes: int) -> Tensor:
        return op("Transpose", self, perm=axes)

    def reshape(self, *shape: int) -> Tensor:
        return op("Reshape", self, shape)

    def ravel(self) -> Tensor:
        return self.reshape(-1)

    def astype(self, dtype: Any) -> Tensor:
        if self.dtype == dtype:
            return self
        return op("Cast", self, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def clip(self, min: Any = None, max: Any = None) -> Tensor:
        if max is None:
            return np.maximum(self, min)
        if np.ndim(min) or np.ndim(max):
            return np.minimum(np.maximum(self, min), max)
        return op("Clip", *alike(self, min, max))

    def sum(self, axis: Axes = None, keepdims: bool = False) -> Tensor:
        axes = np.arange(self.ndim) if axis is None else np.atleast_1d(axis) % self.ndim
        return op("ReduceSum", self._countable(), axes, keepdims=keepdims)

    def mean(self, axis: Axes = None, keepdims: bool = False) -> Tensor:
        return self._reduced("ReduceMean", axis, keepdims)

    def min(self, axis: Axes = None, keepdims: bool = False) -> Tensor:
        return self._reduced("ReduceMin", axis, keepdims)

    def max(self, axis: Axes = None, keepdims: bool = False) -> Tensor:
        return self._reduced("ReduceMax", axis, keepdims)

    def any(self, axis: Axes = None) -> Tensor:
        return self.sum(axis) > 0

    def _reduced(self, operator: str, axis: Axes, keepdims: bool) -> Tensor:
        axes = None if axis is None else (np.atleast_1d(axis) % self.ndim).tolist()
        return op(operator, self._countable(), axes=axes, keepdims=keepdims)

    def _countable(self) -> Tensor:
        return self.astype(np.float32) if self.dtype == bool else self


def op(operator: str, *inputs: Any, **attributes: Any) -> Tensor:
    """The output of an ONNX operator, or a list of them if it has several. An input of None is left out."""
    values = [None if operand is None else traced(operand).value for operand in inputs]
    outputs = [Traced(value) for value in current().add(operator, values, **attributes)]
    return outputs if len(outputs) > 1 else outputs[0]


def traced(operand: Any, dtype: Any = None) -> Traced:
    if isinstance(operand, Traced):
        return operand if dtype is None else operand.astype(dtype)
    array = np.asarray(operand, dtype)
    return Traced(current().constant(array.astype(np.float32) if array.dtype.kind == "f" else array))


def alike(*operands: Any) -> list[Traced]:
    """The operands in one type: float32 if any is a float, and otherwise the widest of the traced ones."""
    constants = [np.asarray(operand) for operand in operands if not isinstance(operand, Traced)]
    dtype = np.result_type(bool, *(operand.dtype for operand in operands if isinstance(operand, Traced)))
    if dtype.kind == "b":
        dtype = np.result_type(bool, *constants)
    if dtype.kind == "f" or any(constant.dtype.kind == "f" for constant in constants):
        dtype = np.dtype(np.float32)
    return [traced(operand, dtype) for operand in operands]


def _concatenate(parts: Sequence[Any], axis: int = 0) -> Tensor:
    return op("Concat", *alike(*parts), axis=axis) if len(parts) > 1 else parts[0]


def _stack(parts: Sequence[Any], axis: int = 0) -> Tensor:
    return _concatenate([op("Unsqueeze", part, [axis]) for part in parts], axis)


def _pad(array: Traced, widths: Any, mode: str = "constant", constant_values: float = 0) -> Tensor:
    befores_and_afters = np.broadcast_to(widths, (array.ndim, 2)).T.ravel()
    return op("Pad", array, befores_and_afters, traced(constant_values, array.dtype), mode=mode)


_FUNCTIONS: dict[Callable, Callable] = {
    np.concatenate: _concatenate,
    np.hstack: lambda parts: _concatenate(parts, axis=min(np.ndim(parts[0]) - 1, 1)),
    np.ndim: lambda array: array.ndim,
    np.pad: _pad,
    np.stack: _stack,
    np.where: lambda condition, chosen, other: op("Where", condition, *alike(chosen, other)),
}


def trace(
    function: Callable[..., Mapping[str, Tensor]], portable: bool = False, **examples: np.ndarray
) -> onnx.ModelProto:
    """The graph of a function from named inputs, of the examples' types and shapes, to named outputs."""
    with _recording(Recording(portable)) as graph:
        inputs = [graph.placeholder(array.dtype, array.shape, name) for name, array in examples.items()]
        outputs = []
        for name, result in function(*map(Traced, inputs)).items():
            outputs.append(graph.placeholder(result.dtype, result.shape, name))
            graph.nodes.append(helper.make_node("Identity", [result.value.info.name], [name]))
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(graph.graph("main", inputs, outputs), opset_imports=opsets, ir_version=IR_VERSION)


def either(condition: Tensor, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Tensor:
    """`then() if condition else otherwise()`, each of which gives a tensor or a tuple of them. Only one is run."""
    then_branch, results = _body(then, [])
    else_branch, _ = _body(otherwise, [])
    outputs = _add_node("If", [condition], results, then_branch=then_branch, else_branch=else_branch)
    return outputs if len(outputs) > 1 else outputs[0]


def repeat(step: Callable[..., tuple[Any, ...]], *start: Any, at_most: int, begin: Tensor = True) -> list[Tensor]:
    """The last state of a loop whose `step(*state)` gives whether to go on, and then the next state."""
    state = [traced(part) for part in start]
    counter, going = current().placeholder(np.int64, ()), current().placeholder(bool, ())
    inputs = [current().placeholder(part.dtype, part.shape) for part in state]
    body, _ = _body(lambda: step(*map(Traced, inputs)), [counter, going, *inputs])
    return _add_node("Loop", [np.int64(at_most), begin, *state], state, body=body)


def settled(step: Callable[[Tensor], Tensor], start: Tensor, usual_steps: int, at_most: int) -> Tensor:
    """The value that `step` no longer changes. A portable graph stops after the usual number of steps."""

    def steps(value: Tensor, count: int) -> Tensor:
        for _ in range(count):
            value = step(value)
        return value

    def checked_round(value: Tensor) -> tuple[Tensor, Tensor]:
        before = steps(value, _STEPS_A_ROUND - 1)
        after = step(before)
        return abs(after - before).any(), after

    return steps(start, usual_steps) if portable() else repeat(checked_round, start, at_most=at_most)[0]


def _body(function: Callable[[], Any], inputs: Sequence[Value]) -> tuple[onnx.GraphProto, list[Traced]]:
    with _recording(Recording(numbers=current().numbers)) as body:
        results = function()
        # A body's outputs must come from its own nodes.
        outputs = [op("Identity", result) for result in (results if isinstance(results, tuple) else (results,))]
    return body.graph(body.new_name("body"), inputs, [output.value for output in outputs]), outputs


def _add_node(operator: str, inputs: Sequence[Any], like: Sequence[Traced], **bodies: Any) -> list[Tensor]:
    outputs = [current().placeholder(tensor.dtype, tensor.shape) for tensor in like]
    input_names = [traced(operand).value.info.name for operand in inputs]
    current().nodes.append(helper.make_node(operator, input_names, [value.info.name for value in outputs], **bodies))
    return [Traced(value) for value in outputs]

"""Vectors of LANES numbers that kernels compute with as they would with one.

A vector is a row of a work array. Operators act lane by lane and broadcast scalars. Compiled, each
is one SIMD operation, so speed does not hang on the compiler proving that rows do not overlap, and
there is far less code to compile. With the JIT off, vectors are NumPy arrays.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

from mdlprior.runtime.arrays import Floats

LANES = 64  # Several registers wide, which hides latency. Its flags fill one 64-bit integer.
Vector = Any


def whole_vectors(count: int) -> int:
    """The least multiple of LANES that is at least `count`."""
    return -(-count // LANES) * LANES


def new_array(*shape: int, zeroed: bool = False) -> Floats:
    """An array that starts on a cache line."""
    size = math.prod(shape)
    buffer = (np.zeros if zeroed else np.empty)(size + 7)
    return buffer[-buffer.ctypes.data // 8 % 8 :][:size].reshape(shape)


class _VectorType(types.Type):
    def __init__(self, dtype: types.Type, count: int = LANES) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


_FLOATS, _INTS, _FLAGS = (_VectorType(t) for t in (types.float64, types.int64, types.boolean))


class _Call:
    """One call that is being compiled."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.values = context, builder, values
        self.types, self.result = signature.args, signature.return_type

    def vector(self, i: int, kind: _VectorType) -> Any:
        """Argument i, broadcast if it is a scalar."""
        if isinstance(self.types[i], _VectorType):
            return self.values[i]
        scalar = self.context.cast(self.builder, self.values[i], self.types[i], kind.dtype)
        blank = self.context.get_value_type(kind)(ir.Undefined)
        first = self.builder.insert_element(blank, scalar, ir.IntType(32)(0))
        zeros = ir.VectorType(ir.IntType(32), kind.count)(None)
        return self.builder.shuffle_vector(first, blank, zeros)

    def row(self, kind: _VectorType) -> Any:
        """The address of `argument 0[argument 1]`."""
        array = self.context.make_array(self.types[0])(self.context, self.builder, self.values[0])
        row = self.context.cast(self.builder, self.values[1], self.types[1], types.intp)
        start = self.builder.gep(array.data, [self.builder.mul(row, row.type(kind.count))])
        return self.builder.bitcast(start, self.context.get_value_type(kind).as_pointer())

    def intrinsic(self, name: str, *leading: Any, **options: Any) -> Any:
        values = [*leading, *self.values]
        shape = ir.FunctionType(self.context.get_value_type(self.result), [v.type for v in values])
        full_name = f"llvm.{name}.v{self.types[0].count}f64"
        function = cgutils.get_or_insert_function(self.builder.module, shape, full_name)
        return self.builder.call(function, values, **options)

    def reinterpreted(self) -> Any:
        return self.builder.bitcast(self.values[0], self.context.get_value_type(self.result))


def _compiles_to(result: Any, emit: Callable[[_Call], Any]) -> Callable[[Any], Any]:
    """Compile a function of vectors with `emit`. `result` is its type, or finds it."""

    def register(function: Any) -> Any:
        def typer(a: Any, b: Any = None, c: Any = None) -> Any:
            return result if isinstance(result, types.Type) else result(a, b, c)

        def lower(*arguments: Any) -> Any:
            return emit(_Call(*arguments))

        type_callable(function)(lambda context: typer)
        if function.__module__ == __name__:
            lower_builtin(function, types.VarArg(types.Any))(lower)
        else:
            scalars = (types.Number, types.Boolean)
            lower_builtin(function, _VectorType)(lower)
            for other in (_VectorType, *scalars):
                lower_builtin(function, _VectorType, other)(lower)
            for other in scalars:
                lower_builtin(function, other, _VectorType)(lower)
        return function

    return register


def _first_vector(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, _VectorType)), None)


def _define_operator(name: str, on_floats: str, on_integers: str) -> None:
    def emit(call: _Call) -> Any:
        operands = call.vector(0, call.result), call.vector(1, call.result)
        if call.result.dtype == types.float64:
            return getattr(call.builder, on_floats)(*operands, flags=["contract"])
        return getattr(call.builder, on_integers)(*operands)

    for spelling in (f"__{name}__", f"__i{name}__"):
        _compiles_to(_first_vector, emit)(getattr(operator, spelling))


def _define_comparison(name: str, symbol: str) -> None:
    def emit(call: _Call) -> Any:
        kind = _first_vector(*call.types)
        compare = call.builder.fcmp_ordered if kind == _FLOATS else call.builder.icmp_signed
        return compare(symbol, call.vector(0, kind), call.vector(1, kind))

    _compiles_to(lambda *kinds: _first_vector(*kinds) and _FLAGS, emit)(getattr(operator, name))


_define_operator("add", "fadd", "add")
_define_operator("sub", "fsub", "sub")
_define_operator("mul", "fmul", "mul")
_define_operator("truediv", "fdiv", "")
_define_operator("and", "", "and_")
_define_operator("or", "", "or_")
_define_operator("xor", "", "xor")
_define_operator("lshift", "", "shl")
_define_operator("rshift", "", "ashr")
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "ne": "!="}.items():
    _define_comparison(_name, _symbol)
_compiles_to(_first_vector, lambda call: call.intrinsic("fabs"))(abs)
_compiles_to(
    lambda vector, *_: vector.dtype if isinstance(vector, _VectorType) else None,
    lambda call: call.builder.extract_element(*call.values),
)(operator.getitem)


def _emit_load(call: _Call) -> Any:
    return call.builder.load(call.row(call.result), align=8)


def _emit_store(call: _Call) -> Any:
    call.builder.store(call.vector(2, _FLOATS), call.row(_FLOATS), align=8)
    return call.context.get_dummy_value()


def _emit_where(call: _Call) -> Any:
    return call.builder.select(call.values[0], call.vector(1, _FLOATS), call.vector(2, _FLOATS))


def _emit_total(call: _Call) -> Any:
    return call.intrinsic("vector.reduce.fadd", ir.DoubleType()(0), fastmath=["reassoc"])


def _emit_count(call: _Call) -> Any:
    return call.builder.ctpop(call.reinterpreted())


@_compiles_to(_FLOATS, _emit_load)
def load(rows: Floats, row: int) -> Vector:
    """One run of LANES numbers in a contiguous array: a row, if the array is that wide."""
    return rows.reshape(-1, LANES)[row].copy()


@_compiles_to(_VectorType(types.float64, 4), _emit_load)
def load_four(rows: Floats, row: int) -> Vector:
    """A row of a contiguous array that is four wide."""
    return rows[row].copy()


@_compiles_to(_VectorType(types.float64, 8), _emit_load)
def load_eight(rows: Floats, row: int) -> Vector:
    """One run of eight numbers in a contiguous array: a single register."""
    return rows.reshape(-1, 8)[row].copy()


@_compiles_to(types.none, _emit_store)
def store(rows: Floats, row: int, value: Vector) -> None:
    rows.reshape(-1, LANES)[row] = value


@_compiles_to(_FLOATS, _emit_where)
def where(flags: Vector, if_true: Vector, if_false: Vector) -> Vector:
    return np.where(flags, if_true, if_false)


@_compiles_to(_INTS, lambda call: call.context.get_value_type(_INTS)(list(range(LANES))))
def lane_numbers(rows: Floats) -> Vector:
    return np.arange(LANES)


@_compiles_to(_FLOATS, lambda call: call.intrinsic("sqrt"))
def sqrt(values: Vector) -> Vector:
    return np.sqrt(values)


@_compiles_to(_FLOATS, lambda call: call.intrinsic("floor"))
def floor(values: Vector) -> Vector:
    return np.floor(values)


@_compiles_to(types.float64, _emit_total)
def total(values: Vector) -> float:
    return values.sum()


@_compiles_to(types.float64, lambda call: call.intrinsic("vector.reduce.fmax", fastmath=["nnan"]))
def largest(values: Vector) -> float:
    return values.max()


@_compiles_to(types.int64, _emit_count)
def count(flags: Vector) -> int:
    return int(flags.sum())


@_compiles_to(types.int64, lambda call: call.builder.cttz(call.reinterpreted(), cgutils.false_bit))
def first(flags: Vector) -> int:
    """The first lane that is true, or else LANES."""
    return int(np.append(flags, True).argmax())


@_compiles_to(_INTS, _Call.reinterpreted)
def as_bits(values: Vector) -> Vector:
    return values.view(np.int64)


@_compiles_to(_FLOATS, _Call.reinterpreted)
def from_bits(bits: Vector) -> Vector:
    return bits.view(np.float64)


@_compiles_to(
    _FLOATS, lambda call: call.builder.sitofp(call.values[0], call.context.get_value_type(_FLOATS))
)
def to_float(integers: Vector) -> Vector:
    return integers.astype(float)

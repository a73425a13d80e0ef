"""Sixteen numbers that compiled code handles as one, with the processor's vector instructions.

numba vectorises no loop that looks up pixels, and the search does little else. `Lanes` hold 32-bit floats, 32-bit
integers or truth values. They take Python's operators, `abs`, `min`, `max` and `np.sqrt`, and mix with plain numbers.
`//` and `%` are for integers that are not negative. The functions here exist only inside compiled code.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from llvmlite.binding import get_host_cpu_features
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Lanes = Any
LANES = 16
HAS_AVX_512 = bool(get_host_cpu_features().get("avx512f"))

_BIT, _WORD, _LONG, _FLOAT = ir.IntType(1), ir.IntType(32), ir.IntType(64), ir.FloatType()
_WORD_BYTES, _LARGEST = 4, 2**30
_LIBERTIES = ("nsz", "contract", "reassoc")


class _LanesType(types.Type):
    def __init__(self, scalar: Any) -> None:
        self.scalar = scalar
        super().__init__(f"Lanes({scalar})")


_TRUTHS, _INTEGERS, _FLOATS = _LanesType(types.boolean), _LanesType(types.int32), _LanesType(types.float32)
_BY_WIDTH = [_TRUTHS, _INTEGERS, _FLOATS]


def _vector(element: Any) -> Any:
    return ir.VectorType(element, LANES)


def _machine_type(kind: _LanesType) -> Any:
    return _vector({_TRUTHS: _BIT, _INTEGERS: _WORD, _FLOATS: _FLOAT}[kind])


@register_model(_LanesType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, _machine_type(kind))


def _widest(*given: Any) -> _LanesType:
    """The kind of lanes that can hold all these lanes and numbers."""
    kinds = {types.Boolean: _TRUTHS, types.Integer: _INTEGERS, types.Float: _FLOATS}
    own = [next((kinds[base] for base in kinds if isinstance(each, base)), each) for each in given]
    return max(own, key=_BY_WIDTH.index)


def _converted(context: Any, builder: Any, value: Any, given: Any, wanted: _LanesType) -> Any:
    if given == wanted:
        return value
    if not isinstance(given, _LanesType):
        return _repeated(builder, context.cast(builder, value, given, wanted.scalar))
    if given == _TRUTHS:
        return (builder.uitofp if wanted == _FLOATS else builder.zext)(value, _machine_type(wanted))
    return (builder.sitofp if wanted == _FLOATS else builder.fptosi)(value, _machine_type(wanted))


def _repeated(builder: Any, scalar: Any) -> Any:
    single = builder.insert_element(_vector(scalar.type)(ir.Undefined), scalar, _WORD(0))
    return builder.shuffle_vector(single, single, _vector(_WORD)(None))


def _call(builder: Any, name: str, result: Any, *values: Any, **options: Any) -> Any:
    shape = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}"), values, **options)


def _define_binary(function: Any, emit: Callable[..., Any], least: _LanesType, result: Any = None) -> None:
    """`emit(builder, kind, one, other)` gets both operands as lanes of one kind, which is at least `least`."""

    @type_callable(function)
    def typed(context: Any) -> Any:
        def typer(one, other):  # type: ignore[no-untyped-def]
            has_lanes = isinstance(one, _LanesType) or isinstance(other, _LanesType)
            return (result or _widest(one, other, least)) if has_lanes else None

        return typer

    def lowered(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = _widest(*signature.args, least)
        operands = [_converted(context, builder, *each, kind) for each in zip(values, signature.args, strict=True)]
        return emit(builder, kind, *operands)

    lower_builtin(function, _LanesType, _LanesType)(lowered)
    for plain in (types.Number, types.Boolean):
        lower_builtin(function, _LanesType, plain)(lowered)
        lower_builtin(function, plain, _LanesType)(lowered)


def _define_operator(name: str, least: _LanesType, for_integers: str, for_floats: str = "") -> None:
    def emit(builder: Any, kind: _LanesType, one: Any, other: Any) -> Any:
        if kind == _FLOATS:
            return getattr(builder, for_floats)(one, other, flags=_LIBERTIES)
        return getattr(builder, for_integers)(one, other)

    for function in (f"__{name}__", f"__i{name}__"):
        _define_binary(getattr(operator, function), emit, least)


def _comparing(sign: str) -> Callable[..., Any]:
    def emit(builder: Any, kind: _LanesType, one: Any, other: Any) -> Any:
        return (builder.fcmp_ordered if kind == _FLOATS else builder.icmp_signed)(sign, one, other)

    return emit


def _choosing(sign: str) -> Callable[..., Any]:
    return lambda builder, kind, one, other: builder.select(_comparing(sign)(builder, kind, one, other), one, other)


def _define_unary(function: Any, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda context: lambda value: value if isinstance(value, _LanesType) else None)
    lower_builtin(function, _LanesType)(lambda context, builder, typed, values: emit(builder, *typed.args, *values))


def _absolute(builder: Any, kind: _LanesType, value: Any) -> Any:
    if kind == _FLOATS:
        return _call(builder, f"fabs.v{LANES}f32", value.type, value)
    return _call(builder, f"abs.v{LANES}i32", value.type, value, _BIT(0))


def _define_all() -> None:
    for name in ("add", "sub", "mul"):
        _define_operator(name, _INTEGERS, name, f"f{name}")
    _define_operator("truediv", _FLOATS, "", "fdiv")
    for name, instruction in {"floordiv": "udiv", "mod": "urem", "lshift": "shl", "rshift": "ashr"}.items():
        _define_operator(name, _INTEGERS, instruction)
    for name in ("and", "or"):
        _define_operator(name, _TRUTHS, f"{name}_")
    for name, sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
        _define_binary(getattr(operator, name), _comparing(sign), _INTEGERS, _TRUTHS)
    _define_binary(min, _choosing("<"), _INTEGERS)
    _define_binary(max, _choosing(">"), _INTEGERS)
    _define_unary(abs, _absolute)
    _define_unary(np.sqrt, lambda builder, kind, value: _call(builder, f"sqrt.v{LANES}f32", value.type, value))
    _define_unary(operator.invert, lambda builder, kind, value: builder.xor(value, value.type([-1] * LANES)))
    _define_unary(
        operator.neg,
        lambda builder, kind, value: builder.fneg(value) if kind == _FLOATS else builder.sub(value.type(None), value),
    )


_define_all()


def _instruction(function: Callable[..., Any]) -> Callable[..., Lanes]:
    """`function` takes numba's typing context and the arguments' types, and gives a signature and an emitter."""
    return intrinsic(function)


@_instruction
def spread(typing: Any, value: Any) -> Any:
    """A number in every lane."""
    kind = _widest(value)
    return kind(value), lambda context, builder, _, values: _converted(context, builder, values[0], value, kind)


@_instruction
def lane_numbers(typing: Any) -> Any:
    return _INTEGERS(), lambda *_: _vector(_WORD)(list(range(LANES)))


@_instruction
def truncated(typing: Any, value: Any) -> Any:
    """Floats as integers. What is not finite or too large gives an integer far from zero."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        bounded = values[0]
        for sign, limit in ((">", -_LARGEST), ("<", _LARGEST)):
            bounded = _choosing(sign)(builder, _FLOATS, bounded, _repeated(builder, _FLOAT(limit)))
        return builder.fptosi(bounded, _machine_type(_INTEGERS))

    return _INTEGERS(_FLOATS), emit


@_instruction
def where(typing: Any, condition: Any, one: Any, other: Any) -> Any:
    kind = _widest(one, other)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        choices = [_converted(context, builder, *each, kind) for each in zip(values[1:], (one, other), strict=True)]
        return builder.select(values[0], *choices)

    return kind(_TRUTHS, one, other), emit


def _reduction(name: str, start: float) -> Any:
    @_instruction
    def reduced(typing: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            floats = _converted(context, builder, values[0], value, _FLOATS)
            return _call(
                builder, f"vector.reduce.{name}.v{LANES}f32", _FLOAT, _FLOAT(start), floats, fastmath=_LIBERTIES
            )

        return types.float32(value), emit

    return reduced


total, product = _reduction("fadd", 0.0), _reduction("fmul", 1.0)


@_instruction
def any_lane(typing: Any, truths: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _call(builder, f"vector.reduce.or.v{LANES}i1", _BIT, values[0])

    return types.boolean(_TRUTHS), emit


@_instruction
def lowest_bit(typing: Any, value: Any) -> Any:
    """Its place, or 32 if no bit is set."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _call(builder, f"cttz.v{LANES}i32", values[0].type, values[0], _BIT(0))

    return _INTEGERS(_INTEGERS), emit


def _kind_in(tile: Any) -> _LanesType:
    """A tile is a contiguous array of 32-bit numbers, with a row for each quantity and a column for each lane.

    In a flat array, a row begins at every number.
    """
    if tile.layout != "C" or tile.ndim not in (1, 2) or tile.dtype not in (types.float32, types.int32):
        raise TypeError(f"{tile} is no tile")
    return _widest(tile.dtype)


def _row_pointer(context: Any, builder: Any, tile: Any, values: Any) -> Any:
    first = context.make_array(tile)(context, builder, values[0]).data
    element = builder.gep(first, [builder.mul(values[1], values[1].type(LANES if tile.ndim == 2 else 1))])
    return builder.bitcast(element, _machine_type(_kind_in(tile)).as_pointer())


@_instruction
def load(typing: Any, tile: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pointer = _row_pointer(context, builder, tile, values)
        return builder.load(pointer, align=_WORD_BYTES, typ=_machine_type(_kind_in(tile)))

    return _kind_in(tile)(tile, types.intp), emit


@_instruction
def store(typing: Any, tile: Any, row: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        own = _converted(context, builder, values[2], value, _kind_in(tile))
        builder.store(own, _row_pointer(context, builder, tile, values), align=_WORD_BYTES)

    return types.none(tile, types.intp, value), emit


def _gather(context: Any, builder: Any, table: Any, values: Any, element: Any) -> Any:
    """An `element` from each place, or 0 where it is not asked for or would reach beyond the table."""
    array = context.make_array(table)(context, builder, values[0])
    first, places, are_asked = values[1:]
    room = builder.sub(builder.sub(array.nitems, first), first.type(element.width // table.dtype.bitwidth - 1))
    room = _call(builder, "smin.i64", _LONG, _call(builder, "smax.i64", _LONG, room, _LONG(0)), _LONG(_LARGEST))
    are_read = builder.and_(
        are_asked, builder.icmp_unsigned("<", places, _repeated(builder, builder.trunc(room, _WORD)))
    )
    start = builder.gep(array.data, [first])
    if not HAS_AVX_512:
        # Lanes that are not read look at the start instead, unless even that is beyond the table.
        spare = builder.bitcast(cgutils.alloca_once(builder, _LONG), start.type)
        start = builder.select(builder.icmp_signed(">", room, _LONG(0)), start, spare)
        values = _one_by_one(builder, start, builder.select(are_read, places, places.type(None)), element)
        return builder.select(are_read, values, values.type(None))
    pointers = builder.gep(start, [places], source_etype=context.get_data_type(table.dtype))
    # llvmlite does not know that many places give many pointers.
    pointers.type = _vector(array.data.type)
    pointers = builder.bitcast(pointers, _vector(element.as_pointer()))
    name = f"masked.gather.v{LANES}i{element.width}.v{LANES}p0"
    return _call(builder, name, _vector(element), pointers, _WORD(1), are_read, _vector(element)(None))


def _one_by_one(builder: Any, start: Any, places: Any, element: Any) -> Any:
    """LLVM's own stand-in for a gather branches on every lane, which cannot be predicted."""
    stored, values = cgutils.alloca_once(builder, places.type), _vector(element)(None)
    builder.store(places, stored)
    for lane in map(_WORD, range(LANES)):
        # Being atomic, this stays a load, which is cheaper than taking the place out of its register.
        pointer = builder.gep(builder.bitcast(stored, _WORD.as_pointer()), [lane])
        place = builder.zext(builder.load_atomic(pointer, "monotonic", _WORD_BYTES, typ=_WORD), _LONG)
        pointer = builder.bitcast(builder.gep(start, [place]), element.as_pointer())
        values = builder.insert_element(values, builder.load(pointer, align=1, typ=element), lane)
    return values


@_instruction
def gathered(typing: Any, table: Any, first: Any, places: Any, are_asked: Any) -> Any:
    """The four bytes at `table[first + places]`, as floats or else as integers; 0 if unasked or beyond the table."""
    kind = _widest(table.dtype)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.bitcast(_gather(context, builder, table, values, _WORD), _machine_type(kind))

    return kind(table, types.int64, _INTEGERS, _TRUTHS), emit


@_instruction
def gathered_pairs(typing: Any, table: Any, first: Any, places: Any, are_asked: Any) -> Any:
    """As `gathered` for 32-bit numbers, with those that follow them, at the cost of one lookup."""
    kind = _widest(table.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        both = builder.bitcast(
            _gather(context, builder, table, values, _LONG), ir.VectorType(_machine_type(kind).element, 2 * LANES)
        )
        halves = [builder.shuffle_vector(both, both, _vector(_WORD)(list(range(at, 2 * LANES, 2)))) for at in (0, 1)]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(kind, 2)(table, types.int64, _INTEGERS, _TRUTHS), emit


@_instruction
def byte_runs(typing: Any, table: Any, one: Any, other: Any) -> Any:
    """Two runs of bytes as integers, each of which holds four. They begin at these places, and fill half the lanes."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        data, half = context.make_array(table)(context, builder, values[0]).data, ir.VectorType(_WORD, LANES // 2)
        pointers = [builder.bitcast(builder.gep(data, [first]), half.as_pointer()) for first in values[1:]]
        runs = [builder.load(pointer, align=1, typ=half) for pointer in pointers]
        return builder.shuffle_vector(*runs, _vector(_WORD)(list(range(LANES))))

    return _INTEGERS(table, types.int64, types.int64), emit

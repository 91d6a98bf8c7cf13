"""Shows weft's tensors in gdb. Load it with `source PATH/weft/interop/gdb_printers.py`.

It only reads memory and calls nothing in the program, so it works on core files too.
"""

import math
import re
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import gdb
import gdb.printing

MAX_RANK = 16
MAX_ELEMENTS = 1 << 56
EDGE = 3  # The entries at each end of an abbreviated axis.
# The codes of Python's struct module. A bfloat16 is the upper half of a float.
CODES = {
    "bool": "?",
    "int8": "b",
    "int16": "h",
    "int32": "i",
    "int64": "q",
    "uint8": "B",
    "uint16": "H",
    "uint32": "I",
    "uint64": "Q",
    "float16": "e",
    "bfloat16": "H",
    "float32": "f",
    "float64": "d",
    "complex64": "ff",
    "complex128": "dd",
}


class UnconstructedError(Exception):
    """The object's members contradict each other."""


def require(condition: bool) -> None:
    if not condition:
        raise UnconstructedError


def width_of(dtype: str) -> int:
    return struct.calcsize(CODES[dtype])


def dtype_of(element: gdb.Type) -> str:
    element = element.strip_typedefs().unqualified()
    bits = 8 * element.sizeof
    if str(element).startswith("weft::HalfFloat"):
        return "float16" if "<5>" in str(element) else "bfloat16"
    if element.code == gdb.TYPE_CODE_STRUCT:
        return f"complex{bits}"
    if element.code == gdb.TYPE_CODE_BOOL:
        return "bool"
    if element.code == gdb.TYPE_CODE_FLT:
        return f"float{bits}"
    return f"int{bits}" if int(gdb.Value(-1).cast(element)) < 0 else f"uint{bits}"


def float_text(value: float, code: str) -> str:
    """The fewest digits that tell it from its neighbours in that format."""
    for digits in range(1, 10):
        rounded = float(f"{value:.{digits}g}")
        try:
            if struct.pack(code, rounded) == struct.pack(code, value):
                return repr(rounded).removesuffix(".0")
        except OverflowError:
            continue
    return repr(value).removesuffix(".0")


def element_text(dtype: str, raw: bytes) -> str:
    code = CODES[dtype]
    first, *imaginary = struct.unpack(code, raw)
    if dtype == "bfloat16":
        return float_text(struct.unpack("f", struct.pack("I", first << 16))[0], "f")
    if imaginary:
        text = float_text(imaginary[0], code[0])
        return f"{float_text(first, code[0])}{'' if text[0] == '-' else '+'}{text}i"
    return float_text(first, code) if isinstance(first, float) else str(first).lower()


class Elements(NamedTuple):
    dtype: str
    shape: Sequence[int]
    strides: Sequence[int]
    text_at: Callable[[int], str]  # By offset from the first.

    def braces(self) -> str:
        """All of them, or beyond `print elements` the edges, and no more than that many."""
        limit = gdb.print_options()["max_elements"] or MAX_ELEMENTS
        is_abbreviated = math.prod(self.shape) > limit

        def positions(extent: int) -> Sequence[int | None]:
            if is_abbreviated and extent > 2 * EDGE:
                return [*range(EDGE), None, *range(extent - EDGE, extent)]
            return range(extent)

        def entries(axis: int, offset: int) -> Iterator[str]:
            for i in positions(self.shape[axis]):
                if limit == 0:
                    yield "..."
                    return
                yield "..." if i is None else part(axis + 1, offset + i * self.strides[axis])

        def part(axis: int, offset: int) -> str:
            nonlocal limit
            if axis < len(self.shape):
                return "{" + ", ".join(entries(axis, offset)) + "}"
            limit -= 1
            return self.text_at(offset)

        return "{}" if 0 in self.shape else part(0, 0)


def in_memory(dtype: str, address: int) -> Callable[[int], str]:
    width = width_of(dtype)
    read = gdb.selected_inferior().read_memory
    return lambda offset: element_text(dtype, bytes(read(address + offset * width, width)))


def row_major_strides(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def heading(kind: str, dtype: str, shape: Sequence[int]) -> str:
    require(all(extent >= 0 for extent in shape) and math.prod(shape) <= MAX_ELEMENTS)
    return f"{kind} of {dtype}, shape {tuple(shape)}"


def described(kind: str, elements: Elements) -> str:
    text = heading(kind, elements.dtype, elements.shape)
    if list(elements.strides) != row_major_strides(elements.shape) and 0 not in elements.shape:
        text += f", strides {tuple(elements.strides)}"
    return f"{text} = {elements.braces()}"


def innermost(value: gdb.Value) -> gdb.Value:
    """What a std::array, atomic or shared_ptr holds first, whatever its library calls it."""
    while (kind := value.type.strip_typedefs()).code == gdb.TYPE_CODE_STRUCT:
        # A static member has no position, and an empty base takes one byte.
        fields = [field for field in kind.fields() if hasattr(field, "bitpos")]
        value = value[next(f for f in fields if not f.is_base_class or f.type.sizeof > 1)]
    return value


def indices(shape: gdb.Value) -> list[int]:
    index_bytes = gdb.lookup_type("long").sizeof
    return [int(innermost(shape)[axis]) for axis in range(shape.type.sizeof // index_bytes)]


def dims(value: gdb.Value) -> list[int]:
    require(int(value["size_"]) <= MAX_RANK)
    return [int(innermost(value["values_"])[axis]) for axis in range(int(value["size_"]))]


def tensor_text(kind: str, tensor: gdb.Value) -> str:
    data, shape = tensor["data_"], indices(tensor["shape_"])
    record = tensor["storage_"]["record_"]
    if math.prod(shape) == 0:
        require(int(data) == 0 and int(tensor["lent_"]) != 0)
        require(int(record) == 0 or int(record["memory"]) == 0)
    else:
        require(int(data) == int(tensor["lent_"]) == int(record["memory"]) != 0)
    dtype = dtype_of(data.type.strip_typedefs().target())
    text_at = in_memory(dtype, int(data))
    return described(kind, Elements(dtype, shape, row_major_strides(shape), text_at))


def view_text(kind: str, view: gdb.Value) -> str:
    data, shape, strides = view["data_"], indices(view["shape_"]), indices(view["strides_"])
    dtype = dtype_of(data.type.strip_typedefs().target())
    backing = view["backing_"]
    if 0 not in shape:
        first = (int(data) - int(backing["begin"])) // width_of(dtype)
        steps = [(extent - 1) * stride for extent, stride in zip(shape, strides, strict=True)]
        require(first + sum(step for step in steps if step < 0) >= 0)
        require(first + sum(step for step in steps if step > 0) < int(backing["size"]))
    lease = backing["lease"]
    if int(lease["record"]["generation"]) != int(lease["generation"]):
        return f"{heading(kind, dtype, shape)}, which has outlived its tensor's memory"
    return described(kind, Elements(dtype, shape, strides, in_memory(dtype, int(data))))


def fixed_text(kind: str, fixed: gdb.Value) -> str:
    # gdb does not see into a parameter pack, but the name spells it out.
    shape = [int(extent) for extent in re.findall(r", (\d+)", class_name(fixed))]
    dtype = dtype_of(fixed["values_"].type.strip_typedefs().template_argument(0))
    width = width_of(dtype)

    # As bytes of the value itself, which has no address if it is in registers.
    def text_at(offset: int) -> str:
        element = innermost(fixed["values_"])[offset]
        raw = element.cast(gdb.lookup_type("unsigned char").array(width - 1))
        return element_text(dtype, bytes(int(raw[i]) for i in range(width)))

    return described(kind, Elements(dtype, shape, row_major_strides(shape), text_at))


def array_text(kind: str, array: gdb.Value) -> str:
    variable = innermost(array["variable_"])
    node = innermost(variable["node_"] if int(variable) != 0 else array["node_"])
    if int(node) == 0:
        return f"{heading(kind, 'float32', [0])} = {{}}"
    dtype = node["dtype"].format_string(raw=True).split("::")[-1].replace("boolean", "bool")
    require(dtype in CODES)
    evaluation = innermost(node["evaluation_"])
    if int(evaluation) == 0:
        if not node["shape_known"]:
            return f"{kind} of {dtype}, not evaluated"
        return f"{heading(kind, dtype, dims(node['declared_shape']))}, not evaluated"
    data = evaluation["data"]
    layout = data["layout"]
    text_at = in_memory(dtype, int(data["address"]) + int(layout["offset"]) * width_of(dtype))
    shape, strides = dims(layout["shape"]), dims(layout["strides"])
    require(len(shape) == len(strides))
    return described(kind, Elements(dtype, shape, strides, text_at))


def dims_text(_kind: str, value: gdb.Value) -> str:
    return str(tuple(dims(value)))


TEXTS = {
    "Tensor": tensor_text,
    "View": view_text,
    "Ref": view_text,
    "Fixed": fixed_text,
    "Array": array_text,
    "Dims": dims_text,
}


class Printer(NamedTuple):
    kind: str
    value: gdb.Value

    def to_string(self) -> str:
        try:
            return TEXTS[self.kind](self.kind, self.value)
        except (UnconstructedError, gdb.MemoryError):
            return f"<{self.kind} that is not constructed, or whose memory is gone>"
        except gdb.error as error:
            return f"<{self.kind}: {error}>"


def class_name(value: gdb.Value) -> str:
    return value.type.strip_typedefs().unqualified().tag or ""


class Printers:
    name = "weft"
    enabled = True

    def __call__(self, value: gdb.Value) -> Printer | None:
        if value.type.strip_typedefs().code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
            value = value.referenced_value()
        # An Array is in the instruction set's namespace.
        match = re.fullmatch(r"weft::(?:(?!detail)\w+::)?(\w+)(?:<.*>)?", class_name(value))
        return Printer(match[1], value) if match and match[1] in TEXTS else None


gdb.printing.register_pretty_printer(None, Printers(), replace=True)

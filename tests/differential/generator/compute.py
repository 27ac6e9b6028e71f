"""Steps that compute: identities and their near misses, casts, layers and what folds into them."""

import math
from typing import Any

import numpy as np
from onnx import numpy_helper

from tests.differential.generator import layout, sizes
from tests.differential.generator.builder import (
    BOOL,
    FLOAT,
    INT,
    Builder,
    Value,
    broadcast,
    require,
)


def floats(b: Builder, x: Value) -> Value:
    return x if x.dtype == FLOAT else b.cast(x, FLOAT)


def _broadcastable(b: Builder, x: Value) -> tuple[int, ...]:
    """A shape that broadcasts against `x`, and may enlarge it."""
    shape = [
        x.sizes(axis)[0] if len(set(x.sizes(axis))) == 1 and b.chance(0.5) else 1
        for axis in range(b.axis(x.rank + 1), x.rank)
    ]
    if b.chance(0.1):
        shape = [b.pick(1, 2), *[1] * (x.rank - len(shape)), *shape]
    return tuple(shape)


def operand(b: Builder, x: Value, dtype: np.dtype[Any]) -> Value:
    """Something to combine with `x`: a filled tensor, a weight, or another value."""
    way, fill = b.rng.randrange(6), b.pick(0, 0, 1, 1, 1, 2, -1, 0.5)
    if way == 0:
        value = numpy_helper.from_array(np.array([fill]).astype(dtype))
        return b.op("ConstantOfShape", [sizes.shape_of(b, x)], x.shapes, dtype, value=value)
    if way == 1:
        source = b.weight(_broadcastable(b, x), dtype)
        return b.op("Expand", [source, sizes.shape_of(b, x)], broadcast([source, x]))
    if way == 2:
        return b.weight(_broadcastable(b, x), dtype)
    if way == 3:
        peers = [it for it in b.pool if it.dtype == dtype and it.shapes == x.shapes]
        require(peers)
        return b.rng.choice(peers)
    return b.constant(np.full(_broadcastable(b, x) if b.chance(0.5) else (), fill), dtype)


def binary(b: Builder, x: Value) -> Value:
    op_types = (
        ["And", "Or", "Xor"]
        if x.dtype == BOOL
        else ["Add", "Add", "Sub", "Mul", "Mul", "Min", "Max", "Sum"]
    )
    op_type = b.rng.choice(op_types)
    require(b.opset >= 8 or op_type not in ("Min", "Max", "Sum"))
    for _ in range(b.pick(1, 1, 2)):
        other = x if b.chance(0.1) else operand(b, x, x.dtype)
        if x.dtype != BOOL and b.chance(0.1):
            other = b.op("Neg", [other])
        x = b.op(op_type, b.pick([x, other], [other, x]), exact=op_type != "Mul")
    return x


def power_or_quotient(b: Builder, x: Value) -> Value:
    number = b.constant(np.full(_broadcastable(b, x), b.pick(1, 1, 2, 3)), x.dtype)
    if x.dtype != FLOAT or b.chance(0.6):
        return b.op("Div", [x, number], exact=False)
    return b.op("Pow", [x, number] if b.chance(0.8) else [number, b.op("Tanh", [x])], exact=False)


def unary(b: Builder, x: Value) -> Value:
    op_types = ["Identity", "Not"] if x.dtype == BOOL else ["Identity", "Neg", "Abs"]
    if x.dtype == FLOAT:
        op_types += ["Relu", "Tanh", "Sigmoid", "Dropout", "HardSwish", "Gelu", "Softsign"]
        op_types += ["Floor", "Ceil", "Round"] * x.exact
    op_type = b.rng.choice(op_types)
    for _ in range(b.pick(1, 1, 2)):
        x = b.op(op_type, [x], exact=op_type not in ("Tanh", "Sigmoid", "HardSwish", "Gelu"))
    return x


def clip(b: Builder, x: Value) -> Value:
    low, high = b.pick(None, -1.0, 0.0), b.pick(None, 0.0, 1.0)
    if b.opset < 11:
        return b.op("Clip", [x], min=low, max=high)
    return b.op(
        "Clip", [x, *(None if it is None else b.constant(it, x.dtype) for it in (low, high))]
    )


def casts(b: Builder, x: Value) -> Value:
    home = x.dtype
    for _ in range(b.pick(1, 2, 2)):
        choices = ["float32", "float64"]
        if x.exact:
            choices += ["int64", "int32", "bool"] + ["int8", "uint8"] * (x.dtype.kind != "f")
        x = b.cast(x, b.rng.choice(choices))
    if b.chance(0.2):
        return (
            b.op("CastLike", [x, b.constant(0, home)], x.shapes, home) if x.exact else floats(b, x)
        )
    return b.cast(x, b.pick(home, home, FLOAT, INT) if x.exact else FLOAT)


def where(b: Builder, x: Value) -> Value:
    require(x.dtype != BOOL)
    if x.exact and b.chance(0.6):
        comparison = b.pick("Less", "Greater", "Equal", "LessOrEqual")
        other = operand(b, x, x.dtype)
        require(other.exact)
        test = b.op(comparison, [x, other], dtype=BOOL)
    else:
        test = operand(b, x, BOOL)
    if b.chance(0.3):
        test = b.op("Not", [test])
    other = x if b.chance(0.2) else operand(b, x, x.dtype)
    return b.op("Where", b.pick([test, x, other], [test, other, x]))


def reduce(b: Builder, x: Value) -> Value:
    require(x.rank > 0 and x.dtype != BOOL)
    axes = b.rng.sample(range(x.rank), b.pick(1, 1, min(2, x.rank)))
    # What ONNX Runtime makes of an empty input depends on how the axes are spelled.
    require(all(0 not in shape for shape in x.shapes))
    op_type, keep = b.pick("ReduceSum", "ReduceMax", "ReduceMean", "ReduceMin"), b.pick(0, 1)
    shapes = x.mapped(lambda s: np.empty(s, bool).all(tuple(axes), keepdims=bool(keep)).shape)
    spelled = [b.spelled(it, x.rank) for it in axes]
    y = b.with_axes(op_type, x, spelled, shapes, exact=False, keepdims=keep)
    if b.chance(0.5):
        return y
    return layout.squeeze(b, y) if keep else layout.unsqueeze(b, y, axes if b.chance(0.7) else ())


def normalize(b: Builder, x: Value) -> Value:
    x, axis = floats(b, x), b.axis(x.rank)
    op_type = b.pick("Softmax", "Softmax", "LogSoftmax", "LayerNormalization", "RMSNormalization")
    inputs = [x]
    if op_type.endswith("Normalization"):
        inputs.append(b.weight([x.fixed(it) for it in range(axis, x.rank)]))
        return b.op(op_type, inputs, exact=False, axis=b.spelled(axis, x.rank), epsilon=0.5)
    # Large scores would magnify rounding errors.
    return b.op(op_type, [b.op("Tanh", [x])], exact=False, axis=b.spelled(axis, x.rank))


def _batch_normalization(b: Builder, x: Value) -> Value:
    channels = [x.fixed(1)]
    variance = b.constant(abs(b.data(tuple(channels), FLOAT)) + 0.5, FLOAT)
    inputs = [x, *(b.weight(channels) for _ in range(3)), variance]
    return b.op("BatchNormalization", inputs, x.shapes, exact=False, epsilon=b.pick(None, 0.25))


def _affine_steps(b: Builder, x: Value) -> Value:
    """Steps with a constant for each channel, or for some other axis."""
    for _ in range(b.pick(0, 1, 1, 2)):
        if b.chance(0.15):
            b.pool.append(x)
        if x.rank >= 2 and b.chance(0.35):
            x = _batch_normalization(b, x)
            continue
        axis = 1 if x.rank >= 2 and b.chance(0.7) else b.axis(x.rank)
        shape = (*[1] * b.pick(0, axis), x.fixed(axis), *[1] * (x.rank - axis - 1))
        shape = b.pick(shape, shape, shape, (), (1, *[1] * x.rank))
        op_type = b.pick("Add", "Add", "Mul", "Sub", "Div")
        other = b.constant(abs(b.data(shape, FLOAT)) + 0.5, FLOAT)
        x = b.op(
            op_type, [x, other] if op_type == "Div" or b.chance(0.7) else [other, x], exact=False
        )
    return x


def _image(b: Builder, x: Value) -> Value:
    x = floats(b, x)
    while x.rank < 3:
        x = layout.unsqueeze(b, x, [0])
    require(x.rank <= 4 and all(0 not in shape[1:] for shape in x.shapes))
    return layout.pad(b, x, b.pick(2, 2, 2, 0)) if b.chance(0.4) else x


def _windows(b: Builder, x: Value, channels: int, dilates: bool) -> tuple[Any, dict[str, Any]]:
    """The shapes of the result, and the attributes."""
    count = x.rank - 2
    kernel, strides = ([b.pick(*it) for _ in range(count)] for it in ((1, 2, 3), (1, 1, 2)))
    attributes: dict[str, Any] = {"kernel_shape": kernel, "strides": strides}
    if b.chance(0.15):
        require(all(k >= stride for k, stride in zip(kernel, strides, strict=True)))
        same = x.mapped(
            lambda s: (s[0], channels, *(-(-s[i + 2] // strides[i]) for i in range(count)))
        )
        return same, attributes | {"auto_pad": b.pick("SAME_UPPER", "SAME_LOWER")}
    spacing = b.pick(1, 1, 2) if dilates else 1
    pads = [b.rng.randrange(min(2, k)) for k in kernel * 2]
    room = [pads[i] + pads[i + count] - (kernel[i] - 1) * spacing - 1 for i in range(count)]
    require(all(s[i + 2] + room[i] >= 0 for s in x.shapes for i in range(count)))
    shapes = x.mapped(
        lambda s: (s[0], channels, *((s[i + 2] + room[i]) // strides[i] + 1 for i in range(count)))
    )
    if spacing > 1:
        attributes["dilations"] = [spacing] * count
    return shapes, attributes | (
        {"pads": pads} if any(pads) else {"auto_pad": b.pick(None, "VALID")}
    )


def conv(b: Builder, x: Value) -> Value:
    x = _image(b, x)
    groups = b.pick(1, 1, x.fixed(1))
    channels = groups * b.pick(1, 2, 3)
    bias = b.weight([channels]) if b.chance(0.5) else None
    if b.chance(0.3):
        kernel = [b.pick(1, 2) for _ in range(x.rank - 2)]
        weight = b.weight([x.fixed(1), channels // groups, *kernel])
        shapes = x.mapped(
            lambda s: (s[0], channels, *(s[i + 2] + k - 1 for i, k in enumerate(kernel)))
        )
        return _affine_steps(
            b, b.op("ConvTranspose", [x, weight, bias], shapes, exact=False, group=groups)
        )
    shapes, attributes = _windows(b, x, channels, dilates=True)
    weight = b.weight([channels, x.fixed(1) // groups, *attributes["kernel_shape"]])
    return _affine_steps(
        b, b.op("Conv", [x, weight, bias], shapes, exact=False, group=groups, **attributes)
    )


def pool(b: Builder, x: Value) -> Value:
    x = _image(b, x)
    shapes, attributes = _windows(b, x, x.fixed(1), dilates=False)
    if b.chance(0.4):
        return b.op("MaxPool", [x], shapes, **attributes)
    return b.op(
        "AveragePool", [x], shapes, exact=False, count_include_pad=b.pick(0, 1), **attributes
    )


def batch_normalization(b: Builder, x: Value) -> Value:
    return _affine_steps(b, _batch_normalization(b, floats(b, x)))


def _matrix(b: Builder, rows: int, columns: int) -> Value:
    if b.chance(0.3):
        return layout.transpose(b, b.weight([columns, rows]), [1, 0])
    return b.weight([rows, columns])


def linear(b: Builder, x: Value) -> Value:
    source = x = floats(b, x)
    if x.rank == 2 and b.chance(0.3):
        x = layout.transpose(b, x, [1, 0])
    inner, width = x.fixed(-1), b.pick(1, 2, 3, x.fixed(-1))
    if x.rank > 2 and b.chance(0.5):
        rows = x.mapped(lambda s: (math.prod(s[:-1]), inner))
        x = b.op("Reshape", [x, b.constant([-1, inner])], rows)
    shapes = x.mapped(lambda s: (*s[:-1], width))
    if x.rank == 2 and b.chance(0.5):
        flip = b.pick(0, 1)
        weight = _matrix(b, width, inner) if flip else _matrix(b, inner, width)
        bias = b.weight(b.pick([width], [1, width], [])) if b.opset < 11 or b.chance(0.6) else None
        scales = {"alpha": b.pick(None, None, 0.5), "beta": b.pick(None, None, 2.0, 0.0)}
        y = b.op("Gemm", [x, weight, bias], shapes, exact=False, transB=flip, **scales)
    else:
        y = b.op("MatMul", [x, _matrix(b, inner, width)], shapes, exact=False)
    y = _affine_steps(b, y) if b.chance(0.7) else b.op("Add", [y, operand(b, y, FLOAT)])
    if x.rank == source.rank:
        return y
    return layout.reshape_to(
        b, y, [*(sizes.entry(b, source, i) for i in range(source.rank - 1)), width]
    )


def resize(b: Builder, x: Value) -> Value:
    require(x.rank == 4 and all(0 not in shape for shape in x.shapes))
    scales = [1, 1, *(b.pick(1, 2, 1.5, 0.5 if b.opset >= 10 else 3) for _ in range(2))]
    shapes = x.mapped(lambda s: [int(size * scale) for size, scale in zip(s, scales, strict=True)])
    require(all(0 not in shape for shape in shapes))
    x, mode = floats(b, x), b.pick("nearest", "linear")
    if b.opset < 9:
        return b.op(
            "Upsample", [x], shapes, exact=False, mode=mode, scales=list(map(float, scales))
        )
    roi = [] if b.opset < 11 else [None if b.opset >= 13 else b.constant([], FLOAT)]
    inputs = [x, *roi, b.constant(scales, FLOAT)]
    return b.op("Resize" if b.opset >= 10 else "Upsample", inputs, shapes, exact=False, mode=mode)


def triangle(b: Builder, x: Value) -> Value:
    require(x.rank >= 2)
    return b.op("Trilu", [x, b.constant(b.pick(-1, 0, 1))], x.shapes, upper=b.pick(0, 1))


def gelu(b: Builder, x: Value) -> Value:
    """As exporters spell it out, for fusion to find."""
    x = floats(b, x)

    def scaled(value: Value, op_type: str, number: float) -> Value:
        return b.op(op_type, [value, b.constant(number, FLOAT)], exact=False)

    if b.chance(0.5):
        curve = b.op("Erf", [scaled(x, "Div", math.sqrt(2))])
    else:
        cubic = b.op("Add", [x, scaled(scaled(x, "Pow", 3), "Mul", 0.044715)])
        curve = b.op("Tanh", [scaled(cubic, "Mul", math.sqrt(2 / math.pi))])
    return scaled(b.op("Mul", [x, scaled(curve, "Add", 1)]), "Mul", 0.5)


def there_and_back(b: Builder, x: Value) -> Value:
    """Elementwise steps between a rearrangement and its inverse, or something like its inverse."""
    transposes = b.chance(0.5)
    order = b.rng.sample(range(x.rank), x.rank)
    y = layout.transpose(b, x, order) if transposes else b.rng.choice(layout.RESHAPINGS)(b, x)
    for _ in range(b.pick(0, 1, 1, 2)):
        b.pool.append(y)
        y = b.pick(unary, binary, casts, where)(b, y)
    if not transposes:
        return layout.reshape_like(b, y, x)
    require(y.rank == x.rank)
    return layout.transpose(b, y, b.pick(order, *[[order.index(i) for i in range(x.rank)]] * 3))


def from_constant(b: Builder, x: Value) -> Value:
    """Starts a chain that folds."""
    shape = [b.pick(1, 2, 3, 4) for _ in range(b.pick(0, 1, 2, 2, 3))]
    return b.weight(shape, b.pick(FLOAT, FLOAT, INT, np.dtype("int32"), x.dtype))


STEPS = [
    *[binary, binary, binary, power_or_quotient, unary, clip, casts, where, reduce, normalize],
    *[conv, conv, pool, batch_normalization, linear, linear, resize, triangle],
    *[there_and_back, there_and_back, from_constant, gelu],
]

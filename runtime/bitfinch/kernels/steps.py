"""The steps of a program, as the fields of the kernel's `bf_step`. Every address that C follows is made here, from
shapes, so a step cannot reach outside its source."""

import math
from typing import Any, NamedTuple

import numpy as np

from bitfinch.kernels import native
from bitfinch.kernels.arrays import Array, blocks, pack_bits, padded, zeros
from bitfinch.kernels.native import ffi, lib
from bitfinch.kernels.network import repack
from bitfinch.kernels.window import Shape, Window

LANES = 16  # floats in the widest register
FLOAT_WORK, VALUE_WORK = 20, 64  # in 1-bit multiply-adds
TILE_NEURONS = 128  # that share one table of sums where it is made on the way
MOST_TABLED = 1 << 17  # values of one row; each takes 16 bytes
_PLAIN_KINDS = {"add": lib.BF_ADD, "multiply": lib.BF_MULTIPLY, "softmax": lib.BF_SOFTMAX}
_PLAIN_KINDS |= {"log softmax": lib.BF_LOG_SOFTMAX, "sigmoid": lib.BF_SIGMOID}


class Step(NamedTuple):
    fields: dict[str, Any]
    in_size: int
    out_size: int
    work: float = 0

    @property
    def reads_exactly(self) -> bool:
        return self.fields["kind"] == lib.BF_TRANSPOSE or (self.reads_first and self.fields["channels"] % LANES == 0)

    @property
    def reads_first(self) -> bool:
        """Whether it has read all before it writes, so that its result may take its source's place."""
        return bool(self.fields["kind"] == lib.BF_BIT_LINEAR)


class Finish(NamedTuple):
    """What a step does to each value, in this order. The arrays have one entry, or one for each channel."""

    scale: Array = np.ones(1)
    bias: Array = np.zeros(1)
    slope: Array | None = None  # of negative values
    low: float = -math.inf
    high: float = math.inf
    rounds: bool = False


def _c(values: Array, dtype: type[np.generic], ctype: str) -> Any:
    copy = zeros(dtype, *values.shape)
    copy[...] = values
    return ffi.from_buffer(f"{ctype}[]", copy)


def _floats(values: Array) -> Any:
    return _c(values, np.float32, "float")


def _ints(values: Array) -> Any:
    return _c(values, np.int32, "int32_t")


def _widened(values: Array, size: int, fill: float = 0) -> Array:
    result = np.full((*values.shape[:-1], size), fill, values.dtype)
    result[..., : values.shape[-1]] = values
    return result


def plain(kind: str, size: int) -> Step:
    return Step({"kind": _PLAIN_KINDS[kind]}, size, size)


def unpack(width: int) -> Step:
    """An encoder's packed bits as -1 and +1."""
    return Step({"kind": lib.BF_UNPACK, "channels": width}, packed_size(width), width)


def packed_size(width: int) -> int:
    """Of a row of bits, in floats."""
    return 2 * blocks(width)


def arrange(index: Array, in_size: int, fill: float) -> Step:
    """Value i of the result is value index[i] of the source, or `fill` where that is negative."""
    index, size = index.ravel(), index.size
    if index.max() >= in_size:
        raise ValueError("an index is past the source's end")
    width = int(index[:2][-1])
    turns = size == in_size and LANES <= width <= size // LANES and size % width == 0
    if turns and np.array_equal(index, np.arange(size).reshape(-1, width).T.ravel()):
        return Step({"kind": lib.BF_TRANSPOSE, "height": size // width, "width": width}, size, size)
    goes_on = np.where(index[:-1] < 0, index[1:] < 0, np.diff(index) == 1)
    firsts = np.flatnonzero(np.append(True, ~goes_on))
    runs = {"taps": len(firsts), "starts": _ints(index[firsts]), "offsets": _ints(np.diff(firsts, append=size))}
    return Step({"kind": lib.BF_ARRANGE, "low": fill} | runs, in_size, size)


def _repeated(values: Array, channels: int) -> Array:
    """Until channels and registers end together."""
    return np.tile(np.broadcast_to(values, (*values.shape[:-1], channels)), LANES // math.gcd(channels, LANES))


def pointwise(shape: Shape, finish: Finish) -> Step:
    arrays = {name: values for name, values in finish._asdict().items() if isinstance(values, np.ndarray)}
    channels, size = shape[2] if max(map(len, arrays.values())) > 1 else 1, math.prod(shape)
    fields = {name: _floats(_repeated(values, channels)) for name, values in arrays.items()}
    fields |= {"low": finish.low, "high": finish.high, "rounds": finish.rounds, "stride": math.lcm(channels, LANES)}
    return Step({"kind": lib.BF_MAP} | fields, size, size)


def levels(shape: Shape, thresholds: Array) -> Step:
    """From -1 to 1 in even steps, by how many of the (levels, channels) thresholds a value reaches."""
    table, size = _repeated(thresholds, shape[2] if thresholds.shape[1] > 1 else 1), math.prod(shape)
    fields = {"levels": len(table), "stride": table.shape[1], "thresholds": _floats(table)}
    return Step({"kind": lib.BF_LEVELS} | fields, size, size)


def pool(shape: Shape, window: Window, divisors: Array | None) -> Step:
    """The largest value, or with a divisor for each position the mean. Padding is left out."""
    down, across = (window.places(shape, axis) for axis in (0, 1))
    inside = window.inside(shape, 0)[:, None, :, None] & window.inside(shape, 1)[None, :, None, :]
    offsets = ((down[:, None, :, None] * shape[1] + across[None, :, None, :]) * shape[2])[inside]
    counts = inside.sum(axis=(2, 3)).ravel()
    if not counts.all():
        raise ValueError("a pooling window holds nothing but padding")
    fields = {"kind": lib.BF_MAX_POOL, "positions": len(counts), "channels": shape[2], "offsets": _ints(offsets)}
    fields["starts"] = _ints(np.append(0, counts.cumsum()))
    if divisors is not None:
        fields |= {"kind": lib.BF_MEAN_POOL, "scale": _floats(divisors.reshape(len(counts)))}
    return Step(fields, math.prod(shape), len(counts) * shape[2])


def _linear(shape: Shape, window: Window, weights: Array, finish: Finish, fields: dict[str, Any]) -> Step:
    groups, neurons, stride = fields["groups"], fields["neurons"], fields["stride"]
    positions = math.prod(window.output(shape, 1))
    if weights.shape[2:] != (*window.kernel, shape[2] / len(weights)) or min(window.output(shape, 1)) < 1:
        raise ValueError("the weights do not fit the source")
    for name in ("scale", "bias"):
        values = np.broadcast_to(getattr(finish, name), groups * neurons)
        fields[name] = _floats(_widened(values.reshape(groups, neurons), stride))
    fields |= {"low": finish.low, "high": finish.high, "positions": positions}
    work = positions * weights.size * (1 if fields["kind"] == lib.BF_BIT_LINEAR else FLOAT_WORK)
    return Step(fields, math.prod(shape), positions * groups * neurons, work)


def real_linear(shape: Shape, window: Window, weights: Array, finish: Finish) -> Step:
    """Weights are (groups, neurons, down, across, channels): floats, or truth values that add and subtract."""
    if window.is_padded:
        raise ValueError("padding is a step of its own")
    (groups, neurons, *_, channels), (starts, pixels) = weights.shape, window.addresses(shape, shape[2])
    offsets = np.add.outer(pixels, np.arange(channels)).ravel()
    matrix, is_signs = weights.reshape(groups * neurons, -1), weights.dtype == bool
    fields = {"taps": len(offsets), "starts": _ints(starts), "offsets": _ints(offsets), "group_step": channels}
    if groups > 1 and neurons == channels == 1:  # the channels fill the lanes, as one group's neurons would
        fields["kind"] = lib.BF_SIGN_DEPTHWISE if is_signs else lib.BF_FLOAT_DEPTHWISE
        matrix, groups, neurons = np.where(matrix, np.float32(1), np.float32(-1)) if is_signs else matrix, 1, groups
    elif is_signs:
        fields["kind"], matrix = lib.BF_SIGN_LINEAR, pack_bits(matrix).view(np.uint32)[:, : -(-len(offsets) // 32)]
        size, reads = math.prod(shape), groups * len(starts) * len(offsets) * -(-neurons // TILE_NEURONS)
        if channels % 4 == 0 and 2 * size < reads and size <= MOST_TABLED:
            fields["plane_bytes"] = 8 * size  # room in the two planes for a table of each four values' sums
    else:
        fields["kind"] = lib.BF_FLOAT_LINEAR
    stride = -(-neurons // LANES) * LANES
    table = _widened(matrix.reshape(groups, neurons, -1).swapaxes(1, 2), stride)
    fields["weights"] = _c(table, np.uint32 if table.dtype == np.uint32 else np.float32, "uint8_t")
    return _linear(shape, window, weights, finish, fields | {"groups": groups, "neurons": neurons, "stride": stride})


def bit_linear(shape: Shape, window: Window, signs: Array, thresholds: Array, fill: Array, finish: Finish) -> Step:
    """As `real_linear` on the `levels` of one or two thresholds. With groups, each must have whole bytes of bits."""
    (height, width, channels), (groups, neurons, *_, own) = shape, signs.shape
    if len(thresholds) not in (1, 2) or (groups > 1 and own % 8):
        raise ValueError("these inputs cannot be packed")
    pixel, run, stride = -(-channels // 8), -(-own // 8), padded(neurons)
    starts, offsets = window.addresses(shape, pixel)
    flags = _widened(signs, run * 8).reshape(groups, neurons, -1)
    if groups == 1 and window.dilations[1] == 1:  # a line of taps lies in one piece
        offsets, run = offsets[:, 0], run * window.kernel[1]
    words, line = blocks(flags.shape[2]), window.padded(shape)[1] * pixel
    packed = zeros(np.uint64, groups, stride, words)
    packed[:, :neurons] = pack_bits(flags.reshape(groups * neurons, -1)).reshape(groups, neurons, words)
    borders, matched = _borders(shape, window, signs, fill)
    table = np.broadcast_to(thresholds, (len(thresholds), channels)).astype(np.float32)
    fields = {"kind": lib.BF_BIT_LINEAR, "height": height, "width": width, "channels": channels}
    fields |= {"taps": offsets.size, "starts": _ints(starts), "offsets": _ints(offsets), "group_step": own // 8}
    fields |= {"levels": len(table), "thresholds": _floats(_widened(table, padded(channels), np.nan))}
    fields |= {"plane_bytes": window.padded(shape)[0] * line, "line_bytes": line, "run_bytes": run, "words": words}
    fields |= {"plane_start": window.before[0] * line + window.before[1] * pixel}
    fields |= {"borders": _ints(borders * groups * stride), "matched": _floats(_widened(matched, stride))}
    fields["weights"] = repack(native.backend(), packed.reshape(-1, words), words)
    return _linear(shape, window, signs, finish, fields | {"groups": groups, "neurons": neurons, "stride": stride})


def pass_bits(first: Step, second: Step, thresholds: Array) -> None:
    """Where it can, let a 1-bit layer hand bits to the next, which must be the only reader of its plain sums."""
    own = first.fields
    if first.reads_first and own["groups"] == 1 and own["neurons"] % LANES == 0 and second.fields["levels"] == 1:
        own["packing"] = _floats(_widened(np.broadcast_to(thresholds.ravel(), own["neurons"]), own["stride"]))
        second.fields["packed_bytes"] = first.out_size // 8


def on_packed(step: Step) -> Step:
    """A 1-bit layer on one position, made to read an encoder's bits as they are."""
    size = packed_size(step.in_size)
    return step._replace(fields=step.fields | {"packed_bytes": 4 * size}, in_size=size)


def _borders(shape: Shape, window: Window, signs: Array, fill: Array) -> tuple[Array, Array]:
    """The kernel reads padding as -1. For each way in which a window meets it, what makes that `fill` instead."""
    groups, neurons, *_, own = signs.shape
    if not window.is_padded:
        return np.zeros(math.prod(window.output(shape, 1))), np.full((1, groups, neurons), signs[0, 0].size)
    (down, row_kinds), (across, column_kinds) = (
        np.unique(window.inside(shape, axis), axis=0, return_inverse=True) for axis in (0, 1)
    )
    outside = ~(down[:, None, :, None] & across[None, :, None, :]).reshape(-1, *window.kernel)
    lift = np.broadcast_to(fill + 1.0, shape[2]).reshape(groups, own)
    by_tap = 2 * np.einsum("gnyxc,gc->gnyx", signs, lift) - lift.sum(axis=1)[:, None, None, None]
    borders = np.add.outer(row_kinds.ravel() * len(across), column_kinds.ravel())
    return borders, signs[0, 0].size + np.einsum("byx,gnyx->bgn", outside, by_tap)

"""`to_c`: a model as one C99 file that needs no library and no heap."""

import re
import textwrap
from importlib.resources import files
from pathlib import Path

import numpy as np

from bitfinch import Model
from bitfinch.files import FilePath, write_atomically
from bitfinch.inputs.encoder import Encoder
from bitfinch.inputs.values import ValueEncoder
from bitfinch.kernels.arrays import Array
from bitfinch.kernels.network import Network
from bitfinch.kernels.program import place_tensors
from bitfinch.kernels.window import DENSE, Shape, Window
from bitfinch.model.graph import Tensor
from bitfinch.model.operations import (
    Affine,
    Arrange,
    Clamp,
    Combine,
    Leak,
    Linear,
    Normalise,
    Operation,
    Pool,
    Threshold,
    sources,
)
from bitfinch_converters.exportable import exportable

_TYPES = {"float32": "float", "float64": "double", "int32": "int32_t", "uint32": "uint32_t", "uint8": "uint8_t"}
_TEMPLATE = """\
/* A 1-bit neural network, exported by bitfinch. Include this file in one of yours.
 *
 *   int32_t MODEL_predict(const {value} *x)               the class number; MODEL_labels names it
 *   int MODEL_scores(const {value} *x, float *scores)     0, with MODEL_outputs scores written
 *
 * x holds MODEL_inputs values of shape {shape}, in the model's own units; NAN is a missing one. Both return -1
 * for a value that the model cannot take. They share static buffers, so call them from one thread at a time. */
#ifndef MODEL_included
#define MODEL_included
#include <math.h> /* for INFINITY, NAN and isnan alone */
#include <stdint.h>

#define MODEL_inputs {inputs}
#define MODEL_outputs {outputs}

{helpers}
{data}

static inline int MODEL_scores(const {value} *x, float *scores) {{
{body}
    return 0;
}}

static inline int32_t MODEL_predict(const {value} *x) {{
    static float scores[MODEL_outputs];
    (void)MODEL_labels;
    return MODEL_scores(x, scores) ? -1 : MODEL_first_highest(scores, MODEL_outputs);
}}
#endif
"""
_WORDS = """
/* The value of a text column, counted from 0. `word` must be in lower case, with single spaces. */
static inline float MODEL_word(int32_t column, const char *word) {{
    for (int32_t i = 0; *word && i < {count}; i++) {{
        const char *a = {words}[i], *b = word;
        while (*a && *a == *b) a++, b++;
        if ({columns}[i] == column && *a == *b) return (float){codes}[i];
    }}
    return *word ? -1 : NAN;
}}"""


def _number(value: float, suffix: str = "f") -> str:
    if np.isinf(value):
        return "-INFINITY" if value < 0 else "INFINITY"
    return np.format_float_scientific(np.float32(value) if suffix else value, unique=True, trim="0") + suffix


def _text(value: object) -> str:
    """In octal, all that could end a string, start a trigraph, or be taken for this file's own prefix."""
    plain = re.compile(rb"[^A-Za-z0-9 .,:;+=()-]")
    return '"' + plain.sub(lambda found: b"\\%03o" % found[0][0], str(value).encode(errors="replace")).decode() + '"'


class _Writer:
    def __init__(self) -> None:
        self.data: list[str] = []
        self.body: list[str] = []

    def declare(self, kind: str, items: list[str], name: str = "") -> str:
        name = name or f"MODEL_data_{len(self.data)}"
        lines = (", ".join(items[start : start + 8]) for start in range(0, len(items), 8))
        self.data.append(f"static const {kind} {name}[] = {{\n    " + ",\n    ".join(lines) + "};")
        return name

    def array(self, values: Array) -> str:
        kind = _TYPES[values.dtype.name]
        if values.dtype.kind == "f":
            return self.declare(kind, [_number(value, "f" * (kind == "float")) for value in values.ravel().tolist()])
        return self.declare(
            kind, [f"{value:#x}u" if kind == "uint32_t" else str(value) for value in values.ravel().tolist()]
        )

    def each(self, values: Array) -> str:
        """The parameter of value number i."""
        return _number(values[0]) if len(values) == 1 else f"{self.array(values)}[i % {len(values)}]"

    def signs(self, weights: Array, inputs: int) -> str:
        return self.array(np.ascontiguousarray(weights).view(np.uint32)[:, : -(-inputs // 32)])

    def loop(self, count: int, statement: str) -> None:
        self.body.append(f"for (int32_t i = 0; i < {count}; i++) {statement}")

    def window(self, window: Window, shape: Shape) -> str:
        pairs = ", ".join(f"{{{a}, {b}}}" for a, b in window[:4])
        sizes = ", ".join(map(str, (*shape, *window.output(shape, 1)[:2])))
        return self.declare("MODEL_window", [f"{{{sizes}, {pairs}}}"])


def to_c(model: Model, path: FilePath) -> None:
    """Every name in the file starts with the file's own, such as `digits_predict` in digits.h."""
    model = exportable(model)
    writer, encoder = _Writer(), model.encoder
    writer.declare("char *const", [_text(label) for label in model.labels.tolist()], "MODEL_labels")
    if isinstance(encoder, ValueEncoder):
        writer.loop(encoder.columns, "if (isnan(x[i]) || isinf(x[i])) return -1;")
        _graph(writer, model, "x")
    elif isinstance(model.network, Network):
        _chain(writer, model)
    else:
        writer.body += [f"static uint32_t encoded[{encoder.width // 32 + 1}];", f"static float signs[{encoder.width}];"]
        _encode(writer, encoder, "encoded")
        writer.loop(encoder.width, "signs[i] = encoded[i / 32] >> i % 32 & 1 ? 1.0f : -1.0f;")
        _graph(writer, model, "signs")
    text = _TEMPLATE.format(
        value="double" if encoder.origins else "float",
        shape=" x ".join(map(str, encoder.shape)),
        inputs=encoder.columns,
        outputs=len(model.labels),
        helpers=files(__package__).joinpath("helpers.c").read_text(),
        data="\n".join(writer.data),
        body=textwrap.indent("\n".join(writer.body), "    "),
    )
    stem = re.sub(r"[^A-Za-z0-9]+", "_", Path(path).stem).strip("_")
    write_atomically(path, text.replace("MODEL_", f"{stem}_" if stem[:1].isalpha() else f"model{stem}_").encode())


def _encode(writer: _Writer, encoder: Encoder, bits: str) -> None:
    array = writer.array
    allowed = array((encoder.may_be_missing.astype(np.uint8) + ~encoder.used).astype(np.uint8))
    writer.loop(encoder.columns, f"if (isnan(x[i]) ? !{allowed}[i] : isinf(x[i]) && {allowed}[i] < 2) return -1;")
    shared = len(encoder.levels) * encoder.columns
    origins = encoder.origins and array(np.array([encoder.origins.get(c, 0.0) for c in range(encoder.columns)]))

    def value(column: str) -> str:
        return f"(float)(x[{column}] - {origins}[{column}])" if origins else f"x[{column}]"

    if shared:
        level = f"{array(encoder.levels)}[i / MODEL_inputs]"
        writer.loop(shared, f"MODEL_set({bits}, i, {value('i % MODEL_inputs')} >= {level});")
    if encoder.width > shared:
        low, high = (array(bound[shared:].astype(np.float32)) for bound in encoder.bounds)
        tested = value(f"{array(encoder.bit_columns[shared:].astype(np.int32))}[i]")
        writer.loop(encoder.width - shared, "{")
        writer.body += [f"    float value = {tested};", "    if (isnan(value)) value = -INFINITY;"]
        writer.body += [f"    MODEL_set({bits}, {shared} + i, value >= {low}[i] && value <= {high}[i]);", "}"]
    entries = [(c, code, word) for c, words in encoder.vocabularies.items() for code, word in enumerate(words)]
    if entries:
        columns, codes = (array(np.array([entry[part] for entry in entries], np.int32)) for part in (0, 1))
        words = writer.declare("char *const", [_text(entry[2]) for entry in entries])
        writer.data.append(_WORDS.format(count=len(entries), words=words, columns=columns, codes=codes))


def _chain(writer: _Writer, model: Model) -> None:
    """Bits all the way, so it needs only a few hundred bytes of memory."""
    chain, array = model.chain, writer.array
    writer.body.append(f"static uint32_t bits[2][{max(chain.widths[:-1]) // 32 + 1}];")
    _encode(writer, model.encoder, "bits[0]")
    for index, weights in enumerate(chain.weights):
        bits, inputs = f"bits[{index % 2}]", chain.widths[index]
        signs = writer.signs(weights, inputs)
        if index < len(chain.thresholds):
            rest = f"{array(chain.thresholds[index])}, {len(weights)}, bits[{1 - index % 2}]"
            writer.body.append(f"MODEL_fire({bits}, {inputs}, {signs}, {rest});")
        else:
            total = f"(float)({inputs} - 2 * MODEL_mismatches({bits}, {signs} + i * {-(-inputs // 32)}, {inputs}))"
            writer.loop(len(weights), f"scores[i] = {total} * {writer.each(chain.scale)} + {writer.each(chain.bias)};")


def _graph(writer: _Writer, model: Model, given: str) -> None:
    operations, tensors = model.operations, model.tensors
    in_place = [isinstance(one, Threshold | Affine | Leak | Clamp) for one in operations]
    sizes = [0, *(tensor.size for tensor in tensors[1:])]  # the input stays where it is
    places, arena = place_tensors(sizes, [sources(one) for one in operations], in_place)
    names = [given, *(f"(arena + {place})" for place in places[1:])]
    patch = max(
        [1, *(layer.inputs for layer in model.layers.values() if not _counts_bits(layer, tensors[layer.source]))]
    )
    words = max([1, *(layer.inputs // 16 + 2 for layer in model.layers.values())])
    writer.body += [f"static float arena[{arena + 1}], patch[{patch}];", f"static uint32_t bits[{words}];"]
    writer.body.append("(void)arena, (void)patch, (void)bits;")
    for number, operation in enumerate(operations, 1):
        _operation(writer, operation, names, tensors[operation.source], names[number])
    writer.loop(tensors[-1].size, f"scores[i] = {names[-1]}[i];")


def _counts_bits(layer: Linear, source: Tensor) -> bool:
    return layer.is_binary and source.steps > 0 and layer.fill in (-1, 0, 1)


def _operation(writer: _Writer, operation: Operation, names: list[str], source: Tensor, out: str) -> None:
    given = names[operation.source]
    value = f"{given}[i]"
    match operation:
        case Linear(_, inputs, weights, window, groups, fill):
            place = writer.window(window or DENSE, source.shape if window else (1, 1, source.size))
            stored = f"{writer.signs(weights, inputs)}, 0" if operation.is_binary else f"0, {writer.array(weights)}"
            room = "0, bits" if _counts_bits(operation, source) else "patch, 0"
            writer.body.append(
                f"MODEL_linear({given}, {place}, {groups}, {len(weights)}, {_number(fill)}, {stored}, {room}, {out});"
            )
            return
        case Pool(_, window, is_max):
            divisors = "0" if is_max else writer.array(operation.divisors(source.shape).astype(np.float32))
            writer.body.append(f"MODEL_pool({given}, {writer.window(window, source.shape)}, {divisors}, {out});")
            return
        case Normalise(_, "softmax" | "log softmax" as function):
            writer.body.append(f"MODEL_softmax({given}, {source.size}, {int(function != 'softmax')}, {out});")
            return
        case Arrange(_, down, across, channels, fill):
            y, x, c = (writer.array(part) for part in (down, across, channels))
            line = len(across) * len(channels)
            writer.loop(len(down) * line, "{")
            parts = f"a = {y}[i / {line}], b = {x}[i % {line} / {len(channels)}], c = {c}[i % {len(channels)}]"
            writer.body.append(f"    int32_t {parts};")
            writer.body += [f"    {out}[i] = a < 0 || b < 0 || c < 0 ? {_number(fill)} : {given}[a + b + c];", "}"]
            return
        case Threshold(_, thresholds):
            levels, stride = np.atleast_2d(thresholds).shape
            table = writer.array(thresholds.astype(np.float32))
            value = f"MODEL_level({value}, {table} + i % {stride}, {stride}, {levels})"
        case Affine(_, scale, bias):
            value = f"{value} * {writer.each(scale)} + {writer.each(bias)}"
        case Leak(_, slope):
            value = f"{value} < 0 ? {value} * {writer.each(slope)} : {value}"
        case Clamp(_, low, high, rounds):
            value = f"{value} < {_number(low)} ? {_number(low)} : {value} > {_number(high)} ? {_number(high)} : {value}"
            value = f"MODEL_round({value})" if rounds else value
        case Combine(_, other, function):
            value = f"{value} {'+' if function == 'add' else '*'} {names[other]}[i]"
        case Normalise():
            value = f"MODEL_sigmoid({value})"
    writer.loop(source.size, f"{out}[i] = {value};")

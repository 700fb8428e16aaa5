"""The buffers and inner loops of NES: draw weights, run a population forward, and move the logits."""

from collections.abc import Sequence
from functools import cache, cached_property
from itertools import pairwise
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from bitfinch.kernels import native
from bitfinch.kernels.arrays import BLOCK, Array, blocks, padded, zeros
from bitfinch.kernels.native import ffi, lib, pointer

LEVELS_PER_SIGMA = 32  # threshold noise is 8-bit, in these units
MAX_MEMBERS, MAX_ROWS = 1024, 4096  # beyond these, the kernel's 16-bit sums could overflow
NOISE_BLOCKS = 32  # a draw of threshold noise starts at one of this many blocks


class Adam(NamedTuple):
    """With a `variance_decay` of 0 the step is plain: rate times gradient."""

    rate: float
    momentum_decay: float
    variance_decay: float
    logit_limit: float


def _shuffled(count: int, seed: int) -> Array:
    # The legacy generator is the one whose stream numpy promises to keep.
    return np.random.RandomState(seed).permutation(count)


@cache
def weight_noise() -> Array:
    """Logistic quantiles in random order. A logit exceeds one with probability (1 + tanh(logit)) / 2."""
    size = lib.BF_NOISE_STARTS
    share = (_shuffled(size, 0) + 0.5) / size
    table = zeros(np.float32, size + BLOCK)
    table[:] = np.resize(np.round(np.arctanh(2 * share - 1), 4), size + BLOCK)  # rounded, so every libm agrees
    return table


@cache
def threshold_noise(members: int, block_count: int) -> Array:
    """int8 (blocks, members, 64). Over the members, each neuron meets every Gaussian quantile once."""
    quantiles = np.floor([NormalDist(0, LEVELS_PER_SIGMA).inv_cdf((i + 0.5) / members) for i in range(members)])
    random = np.random.RandomState(1)
    table = zeros(np.int8, block_count, members, BLOCK)
    for block in table:
        block[:] = quantiles[random.random_sample((BLOCK, members)).argsort(axis=1)].T
    return table


class WeightSearch:
    """One layer's logits with their Adam moments, as (blocks, inputs, 64), and the weights last drawn from them."""

    def __init__(self, inputs: int, neurons: int, threads: int) -> None:
        if inputs < 1 or neurons < 1:
            raise ValueError("a layer needs inputs and neurons")
        self.inputs, self.neurons, self.threads, self.backend = inputs, neurons, threads, native.backend()
        shape = (blocks(neurons), inputs, BLOCK)
        self.logits = zeros(np.float32, *shape)
        self.input_mean = zeros(np.float32, inputs)
        self._centres, self._drawn = (
            zeros(np.float32, padded(neurons)),
            zeros(np.uint64, padded(neurons), blocks(inputs)),
        )
        self._pointers = {"logits": pointer("float", self.logits, *shape)}
        self._pointers["input_mean"] = pointer("float", self.input_mean, inputs)
        self.struct = ffi.new("bf_weights *", {"inputs": inputs, "neurons": neurons} | self._pointers)
        self.drawn = ffi.from_buffer("uint8_t[]", self._drawn)
        self._centres_pointer, self._noise = ffi.from_buffer("float[]", self._centres), _noise_pointer(weight_noise())
        self._no_noise = _noise_pointer(zeros(np.float32, len(weight_noise())))
        self._mirrored_noise = _noise_pointer(-weight_noise())
        self._totals = zeros(np.float32, neurons)
        self._totals_pointer = ffi.from_buffer("float[]", self._totals)

    @cached_property
    def moments(self) -> Array:
        """Adam's momentum and variance. They take no memory until they are needed."""
        moments = zeros(np.float32, 2, *self.logits.shape)
        self.struct.momentum, self.struct.variance = (pointer("float", part, *self.logits.shape) for part in moments)
        return moments

    @property
    def matrix(self) -> Array:
        """A copy of the logits as (neurons, inputs)."""
        return np.concatenate([block.T for block in self._used_blocks()])

    @matrix.setter
    def matrix(self, logits: Array) -> None:
        for index, block in enumerate(self._used_blocks()):
            block[:] = logits[index * BLOCK : (index + 1) * BLOCK].T

    def neuron_logits(self, neuron: int) -> Array:
        """A view, (inputs,)."""
        return self.logits[neuron // BLOCK, :, neuron % BLOCK]

    def _used_blocks(self) -> list[Array]:
        return [block[:, : self.neurons - index * BLOCK] for index, block in enumerate(self.logits)]

    def blocked(self, matrix: Array) -> Array:
        """A (neurons, inputs) matrix in the logits' layout."""
        whole = np.zeros((padded(self.neurons), self.inputs), matrix.dtype)
        whole[: self.neurons] = matrix
        return np.ascontiguousarray(whole.reshape(-1, BLOCK, self.inputs).swapaxes(1, 2))

    def draw(self, key: int | None, packed: bool, mirrored: bool = False) -> Array:
        """Draw weights, or with no key take the logits' signs. Returns each neuron's sum on the mean input.
        A mirrored draw meets the same key's noise with its sign reversed."""
        noise = self._no_noise if key is None else self._mirrored_noise if mirrored else self._noise
        native.check(
            lib.bf_draw(
                self.backend, self.struct, noise, key or 0, packed, self.drawn, self._centres_pointer, self.threads
            )
        )
        return self._centres[: self.neurons]

    def signs(self, key: int | None = None, mirrored: bool = False) -> tuple[Array, Array]:
        """The most likely weights, or with a key drawn ones, as (neurons, words), and their sums on the mean input."""
        centres = self.draw(key, packed=False, mirrored=mirrored).copy()
        return self._drawn[: self.neurons].copy(), centres

    def update(self, adam: Adam, credit: Any, bits: Any, activity: Any, rows: int) -> Array:
        """One step of bf_update, on pointers that the caller has checked. Returns each neuron's summed credit."""
        if adam.variance_decay:
            _ = self.moments
        settings, totals = ffi.new("bf_adam *", adam), self._totals_pointer
        native.check(
            lib.bf_update(self.backend, self.struct, settings, credit, bits, activity, rows, totals, self.threads)
        )
        return self._totals


def _noise_pointer(table: Array) -> Any:
    return pointer("float", table, lib.BF_NOISE_STARTS + BLOCK)


class TrialLayer:
    """What a population needs of one layer, and what it finds there."""

    def __init__(self, weights: WeightSearch, members: int, max_rows: int) -> None:
        self.weights = weights
        width = padded(weights.neurons)
        self.buffers = {name: zeros(np.float32, width) for name in ("gain", "offset")}
        self.buffers |= {name: zeros(np.float32, max_rows * width) for name in ("activity", "credit")}
        self.buffers["mismatches"] = zeros(np.int32, max_rows, width)
        self.gain, self.offset = self.buffers["gain"][: weights.neurons], self.buffers["offset"][: weights.neurons]
        self.noise = ffi.from_buffer("int8_t[]", threshold_noise(members, blocks(weights.neurons) + NOISE_BLOCKS))

    def fields(self) -> dict[str, Any]:
        sizes = {"words": blocks(self.weights.inputs), "neurons": self.weights.neurons, "weights": self.weights.drawn}
        return sizes | {
            name: ffi.from_buffer("int32_t[]" if name == "mismatches" else "float[]", buffer)
            for name, buffer in self.buffers.items()
        }


class Population:
    """Networks that share the drawn weights and differ in their thresholds' noise."""

    def __init__(self, weights: Sequence[WeightSearch], members: int, max_rows: int) -> None:
        chained = all(a.neurons == b.inputs and a.backend == b.backend for a, b in pairwise(weights))
        if len(weights) < 2 or not chained or members not in range(32, MAX_MEMBERS + 1, 32) or max_rows > MAX_ROWS:
            raise ValueError("the kernel cannot run this population")
        self.layers = [TrialLayer(layer, members, max_rows) for layer in weights]
        self._members, self._max_rows = members, max_rows
        self._backend, self._threads = weights[0].backend, weights[0].threads
        self._layers = ffi.new("bf_trial_layer[]", [layer.fields() for layer in self.layers])
        self._results = zeros(np.float32, 2, max_rows)
        fitness, sharpening = (ffi.from_buffer("float[]", result) for result in self._results)
        sizes = {"depth": len(weights), "members": members}
        self._trial = ffi.new(
            "bf_trial *", sizes | {"layers": self._layers, "fitness": fitness, "sharpening": sharpening}
        )
        self._bits: Any = None

    def evaluate(
        self, bits: Array, allowed: Array, importance: Array, prior: Array | None, key: int, observed_rows: int
    ) -> Array:
        """Run every member on every row and credit the neurons. Returns the rows' fitness, and their slope in the
        log of the scores' scale. Hidden layers must have been drawn packed, and the last one not. With no classes
        in `allowed`, the one score plus its prior is an error, and the fitness is minus half its square."""
        trial, rows = self._trial, len(bits)
        self.take_rows(bits)
        if not 0 <= observed_rows <= rows:
            raise ValueError("only rows that are evaluated can be observed")
        outputs = self.layers[-1].weights.neurons
        is_regression = allowed.shape == (rows, 0) and outputs == 1 and prior is not None
        trial.allowed = ffi.NULL if is_regression else pointer("uint8_t", allowed, rows, outputs)
        trial.importance = pointer("float", importance, rows)
        trial.prior = ffi.NULL if prior is None else pointer("float", prior, rows, outputs)
        trial.observed_rows = observed_rows
        for index, layer in enumerate(self.layers[:-1]):
            start = (key >> 5 * (index % 6)) % NOISE_BLOCKS
            self._layers[index].noise = layer.noise + start * self._members * BLOCK
        native.check(lib.bf_evaluate(self._backend, trial, self._threads))
        return self._results[:, :rows]

    def update(self, index: int, adam: Adam, inputs: Array | None = None) -> Array:
        """Step one layer's logits along the last evaluation's credit. Returns each neuron's summed credit.
        For the first layer, `inputs` may stand in for the rows that were evaluated."""
        bits, activity = (ffi.NULL, self._layers[index - 1].activity) if index else (self._bits, ffi.NULL)
        if inputs is not None:
            bits = pointer("uint64_t", inputs, self._trial.rows, self._layers[index].words)
        return self.layers[index].weights.update(adam, self._layers[index].credit, bits, activity, self._trial.rows)

    def findings(self) -> list[Array]:
        """Views of all that the last evaluation found and that a step needs, each (parts, rows, values)."""
        rows = self._trial.rows
        used = [(layer, "credit") for layer in self.layers] + [(layer, "activity") for layer in self.layers[:-1]]
        views = [layer.buffers[name][: rows * padded(layer.weights.neurons)] for layer, name in used]
        return [self._results[:, :rows, None], *(view.reshape(-1, rows, BLOCK) for view in views)]

    def take_rows(self, bits: Array) -> None:
        """The rows that `findings` and `update` are about. A caller that evaluates none must fill the findings."""
        if not 0 < len(bits) <= self._max_rows:
            raise ValueError(f"the population takes 1 to {self._max_rows} rows")
        self._trial.bits = self._bits = pointer("uint64_t", bits, len(bits), self._layers[0].words)
        self._trial.rows, self._trial.observed_rows = len(bits), 0

    def sums(self, index: int) -> Array:
        """A hidden layer's sums in the first member, (observed rows, neurons)."""
        layer = self.layers[index]
        mismatches: Array = layer.buffers["mismatches"][: self._trial.observed_rows, : layer.weights.neurons]
        return np.asarray(layer.weights.inputs - 2 * mismatches)

    def credit(self, index: int) -> Array:
        """A layer's credit in the last evaluation, (blocks, rows, 64). Changing it changes the next update."""
        count = blocks(self.layers[index].weights.neurons)
        values: Array = self.layers[index].buffers["credit"][: count * self._trial.rows * BLOCK]
        return values.reshape(count, -1, BLOCK)

    def activity(self, index: int) -> Array:
        """A hidden layer's mean output over the members in the last evaluation, (rows, neurons)."""
        layer, rows = self.layers[index], self._trial.rows
        values: Array = layer.buffers["activity"][: rows * padded(layer.weights.neurons)].reshape(-1, rows, BLOCK)
        return values.swapaxes(0, 1).reshape(rows, -1)[:, : layer.weights.neurons]

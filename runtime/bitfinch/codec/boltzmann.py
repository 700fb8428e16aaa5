"""Restricted Boltzmann machines, and the encoder that runs them forward. Hidden units are +1 or -1."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bitfinch.codec.tiling import Fragments, Tiling
from bitfinch.kernels.arrays import Array
from bitfinch.kernels.machines import Machines, Weights

PIXEL_UNIT, LOGIT_UNIT = 64, 16  # a visible value of 1 in the decoder's terms
CHUNK_WEIGHTS = 1 << 21


class Boltzmann(NamedTuple):
    """Gauss-Bernoulli, or without variances Bernoulli-Bernoulli."""

    weights: Array  # (hidden, visible)
    visible_biases: Array
    hidden_biases: Array
    log_variances: Array

    @classmethod
    def fresh(cls, visible: int, hidden: int, is_gaussian: bool, rng: np.random.Generator) -> "Boltzmann":
        weights = rng.standard_normal((hidden, visible), np.float32) * np.float32(0.1 / hidden**0.5)
        return cls(weights, *(np.zeros(size, np.float32) for size in (visible, hidden, visible * is_gaussian)))

    def copy(self) -> "Boltzmann":
        return Boltzmann(*(part.copy() for part in self))

    @property
    def is_gaussian(self) -> bool:
        return len(self.log_variances) > 0

    @property
    def precisions(self) -> Array:
        return np.exp(-self.log_variances) if self.is_gaussian else np.ones_like(self.visible_biases)

    def inputs(self, visible: Array) -> Array:
        """A hidden unit's likelier state is the sign of this."""
        inputs: Array = visible @ (self.weights * self.precisions).T
        inputs += self.hidden_biases
        return inputs

    def means(self, hidden: Array) -> Array:
        """Of the visible units."""
        sums: Array = hidden @ self.weights
        sums += self.visible_biases
        return sums if self.is_gaussian else np.tanh(sums, out=sums)

    def error(self, visible: Array) -> float:
        wrong = self.means(signs(self.inputs(visible)))
        wrong -= visible
        return float(np.vdot(wrong, wrong)) / wrong.size


def signs(inputs: Array) -> Array:
    """In place."""
    return np.copysign(np.float32(1), inputs, out=inputs)


class Layer(NamedTuple):
    """One machine for each group."""

    machines: Machines
    precisions: Array  # (groups, visible)
    hidden_biases: Array  # (groups, hidden)

    @classmethod
    def of(cls, ensemble: list[Boltzmann], threads: int) -> "Layer":
        unit = PIXEL_UNIT if ensemble[0].is_gaussian else LOGIT_UNIT
        weights, visible_biases, hidden_biases, _ = map(np.array, zip(*ensemble, strict=True))
        machines = Machines(Weights.rounded(weights * unit, visible_biases * unit), threads=threads)
        precisions = np.array([one.precisions for one in ensemble]) / (unit**2 if ensemble[0].is_gaussian else unit)
        return cls(machines, precisions, hidden_biases)

    def hidden(self, visible: Array, groups: Array) -> Array:
        weights, values = self.machines.weights, visible * self.precisions[groups]
        inputs = np.einsum("fhv,fv->fh", weights.rows[groups], values) * self.machines.units[groups]
        return signs(inputs + self.hidden_biases[groups])


class ForwardCodes:
    """The first layer reads pixels, and the last one's bits are the code."""

    def __init__(self, layers: list[Layer]) -> None:
        self.layers, self.machines = layers, [layer.machines for layer in layers]
        for machines, *parts in layers:
            shapes = (machines.groups, machines.values), (machines.groups, machines.hidden)
            if machines.class_bits or machines.level_bits or tuple(part.shape for part in parts) != shapes:
                raise ValueError("a layer's parts do not fit together")
            if not all(part.dtype == np.float32 and (np.abs(part) < 1e15).all() for part in parts):
                raise ValueError("a layer's numbers are out of range")

    def tensors(self) -> dict[str, Array]:
        names = Layer._fields[1:]
        return {f"{index}.{name}": getattr(layer, name) for index, layer in enumerate(self.layers) for name in names}

    def bits(self, fragments: Fragments, tiling: Tiling, budget: int, sweeps: int) -> Iterator[Array]:
        for part in fragments.parts(CHUNK_WEIGHTS // max(one.hidden * one.values for one in self.machines)):
            values = fragments.centred(part)
            for layer in self.layers:
                values = layer.hidden(values, fragments.groups[part])
            yield values.ravel() > 0

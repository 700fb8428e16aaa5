"""The operations that a model is made of. `source` names an operation's input: 0 is the encoder's bits, and i the
result of operation i, counting from 1."""

from dataclasses import dataclass

from bitfinch.kernels.arrays import Array


@dataclass(frozen=True, eq=False)
class Linear:
    """Sums of the inputs times weights of +1 or -1."""

    source: int
    inputs: int
    weights: Array  # packed uint64 (neurons, words)


@dataclass(frozen=True, eq=False)
class Threshold:
    """+1 where a value reaches its threshold, else -1."""

    source: int
    thresholds: Array


@dataclass(frozen=True, eq=False)
class Affine:
    source: int
    scale: Array  # one value, or one for each neuron
    bias: Array


Operation = Linear | Threshold | Affine

"""The part of a model that learning sees: the chain at its end, on rows that its frozen front has encoded."""

from functools import cached_property
from typing import Any

import numpy as np

from bitfinch.errors import BitfinchError
from bitfinch.inputs.values import ValueEncoder
from bitfinch.kernels.arrays import Array, blocks
from bitfinch.model.chain import Chain, Tail
from bitfinch.model.model import Model
from bitfinch.model.operations import Arrange, Operation, Threshold

ENCODED_VALUES = 1 << 20  # at once


class Head:
    """A row is uint64 words: the chain's input bits and then, if the front adds to the scores, that prior as floats."""

    def __init__(self, base: Model, chain: Chain | None = None, labels: Array | None = None) -> None:
        if isinstance(base.encoder, ValueEncoder) and len(base.labels) < 2 and not base.is_regression:
            raise BitfinchError("learning needs an import with two classes or more")
        if base.tail is None and len(base.layers) > 1:
            raise BitfinchError("this model was stripped of its side chain; bitfinch.remember(model, x) gives it one")
        if base.tail is None or len(base.tail.chain.weights) < 2:
            raise BitfinchError("learning needs a model with a hidden layer")
        self.base, self.tail = base, base.tail
        self.chain, self.labels = chain or self.tail.chain, base.labels if labels is None else labels
        self.width, self.has_prior = self.chain.widths[0], self.tail.prior is not None
        self._network = self.chain.network(base.threads)

    def bits(self, rows: Array) -> Array:
        return np.ascontiguousarray(rows[:, : blocks(self.width)])

    def prior(self, rows: Array) -> Array | None:
        """float32 (rows, classes); 0 for a class that the base lacks."""
        if not self.has_prior:
            return None
        prior, known = np.zeros((len(rows), len(self.labels)), np.float32), len(self.base.labels)
        prior[:, :known] = rows[:, blocks(self.width) :].copy().view(np.float32)[:, :known]
        return prior

    def rows(self, bits: Array, prior: Array) -> Array:
        floats = np.zeros((len(bits), prior.shape[1] + prior.shape[1] % 2), np.float32)
        floats[:, : prior.shape[1]] = prior
        return np.concatenate([bits, floats.view(np.uint64)], axis=1)

    def scores(self, rows: Array) -> Array:
        """Before any softmax."""
        scores, prior = self._network.scores(self.bits(rows)), self.prior(rows)
        return scores if prior is None else scores + prior

    def best(self, rows: Array) -> Array:
        return np.asarray(self.scores(rows).argmax(axis=1)) if self.has_prior else self._network.best(rows)

    def encode(self, x: Any) -> Array:
        return self.base.encoder.apply(self.encode_values, x)

    def encode_values(self, values: Array) -> Array:
        """From rows as the kernel reads them."""
        step, rows = max(1, ENCODED_VALUES // self.width), []
        for part in np.split(values, range(step, len(values), step)) if self.tail.front else [values]:
            bits = self.base.chain_bits(part)
            rows.append(self.rows(bits, self.base.front[1].scores(part)) if self.has_prior else bits)
        return np.concatenate(rows)

    @cached_property
    def bit_columns(self) -> Array:
        """Bits with the same number are steps of one thermometer."""
        front = self.tail.front
        if not (self.tail.bits or isinstance(self.base.encoder, ValueEncoder)):
            return self.base.encoder.bit_columns
        gate = front[self.tail.bits - 1]
        if isinstance(gate, Threshold) and gate.source and isinstance(spread := front[gate.source - 1], Arrange):
            return np.unique(spread.index(), return_inverse=True)[1].ravel()
        return np.arange(self.width)

    def operations(self) -> tuple[Operation, ...]:
        tail: Tail = self.tail._replace(chain=self.chain)
        if tail.prior is not None and len(self.labels) > len(self.base.labels):
            index = np.arange(len(self.labels), dtype=np.int32)
            index[len(self.base.labels) :] = -1
            widened = Arrange(tail.prior, index[:1], index[:1], index)
            tail = tail._replace(front=(*tail.front, widened), prior=len(tail.front) + 1)
        return tail.operations()

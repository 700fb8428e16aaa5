"""A trained network, ready to run."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from bitfinch.errors import BitfinchError
from bitfinch.files import FilePath, write_atomically
from bitfinch.inputs.encoder import Encoder
from bitfinch.inputs.labels import Target
from bitfinch.kernels.arrays import Array
from bitfinch.kernels.native import BadValueError, thread_count
from bitfinch.kernels.network import Network
from bitfinch.model import container, finch
from bitfinch.model.chain import fuse
from bitfinch.model.memory import LearningSection
from bitfinch.model.operations import Operation


class Model:
    """An encoder, operations, labels and perhaps a learning section. It never changes, so threads may share it."""

    def __init__(
        self,
        encoder: Encoder,
        operations: Sequence[Operation],
        labels: Array,
        learning: LearningSection | None = None,
        target: Target | None = None,
        threads: int | None = None,
    ) -> None:
        self.encoder, self.operations, self.learning = encoder, tuple(operations), learning
        self.labels = labels.copy()
        self.labels.flags.writeable = False
        self.target = target
        self.threads = thread_count(threads)
        self.chain = chain = fuse(operations, encoder.width)
        if labels.shape != (chain.widths[-1],) or len(set(labels.tolist())) != len(labels):
            raise BitfinchError("each output needs a label of its own")
        if learning:
            learning.check(chain.widths)
        self.network = Network(encoder.tests, chain.weights, chain.thresholds, chain.scale, chain.bias, self.threads)

    def predict(self, x: Any) -> Array:
        """Each row's label; on a tie, the first."""
        if self.encoder.takes_as_is(x):  # spares one row a microsecond of Python
            try:
                return self.labels[self.network.best(x)]
            except BadValueError:
                pass  # the general path says which value it was
        return self.labels[self.encoder.apply(self.network.best, x)]

    def scores(self, x: Any) -> Array:
        """float32 (rows, outputs), in the order of `labels`."""
        return self.encoder.apply(self.network.scores, x)

    def probabilities(self, x: Any) -> Array:
        """The softmax of the scores."""
        return self.softmax(self.scores(x))

    def softmax(self, scores: Array) -> Array:
        return softmax(scores * np.float32(self.learning.softmax_scale if self.learning else 1))

    @property
    def weight_count(self) -> int:
        return sum(inputs * neurons for inputs, neurons in pairwise(self.chain.widths))

    @property
    def parts(self) -> finch.Parts:
        return finch.Parts(self.encoder, self.operations, self.labels, self.learning, self.target)

    def replace(self, **parts: Any) -> "Model":
        """Another model, with some parts exchanged: `model.replace(learning=None)` is for inference only."""
        merged: dict[str, Any] = {**self.parts._asdict(), "threads": self.threads, **parts}
        return Model(**merged)

    def to_bytes(self) -> bytes:
        return finch.to_bytes(self.parts)

    def save(self, path: FilePath) -> None:
        write_atomically(path, self.to_bytes())

    def __reduce__(self) -> tuple[Any, ...]:
        return from_bytes, (self.to_bytes(), self.threads)  # lets copy and multiprocessing carry a model

    def __repr__(self) -> str:
        return f"<bitfinch.Model {'-'.join(map(str, self.chain.widths))}>"


def softmax(log_odds: Array) -> Array:
    powers: Array = np.exp(log_odds - log_odds.max(axis=1, keepdims=True))
    powers /= powers.sum(axis=1, keepdims=True)
    return powers


def from_bytes(content: bytes, threads: int | None = None) -> Model:
    try:
        return Model(*finch.from_bytes(content), threads=threads)
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        raise BitfinchError(f"the file is malformed ({type(error).__name__}: {error})") from None


def load(path: FilePath, threads: int | None = None) -> Model:
    """Read a .finch file. `threads` is the most that one call may use; by default, all cores."""
    content, threads = container.read(path), thread_count(threads)
    try:
        return from_bytes(content, threads)
    except BitfinchError as error:
        raise BitfinchError(f"{path}: {error}") from None

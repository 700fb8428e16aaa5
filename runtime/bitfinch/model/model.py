"""A trained network, ready to run."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bitfinch.errors import BitfinchError
from bitfinch.files import FilePath, write_atomically
from bitfinch.inputs.encoder import Encoder
from bitfinch.inputs.labels import Target
from bitfinch.inputs.values import ValueEncoder
from bitfinch.kernels.arrays import Array, pack_bits
from bitfinch.kernels.native import BadValueError, thread_count
from bitfinch.kernels.network import Runner
from bitfinch.model import container, finch, graph
from bitfinch.model.chain import Chain, find_tail
from bitfinch.model.memory import LearningSection
from bitfinch.model.operations import Linear, Normalise, Operation

ANSWERED_VALUES = 1 << 17  # at once; with many classes, all rows' scores would not fit in memory


class Answers(NamedTuple):
    best: Array  # indices into the model's labels
    confidence: Array  # that label's probability
    unfamiliarity: Array  # NaN if the model does not know what is usual


class Model:
    """An encoder, operations, labels and perhaps a learning section. It never changes, so threads may share it."""

    def __init__(
        self,
        encoder: Encoder,
        operations: Sequence[Operation],
        labels: Array,
        learning: LearningSection | None = None,
        target: Target | None = None,
        task: str = finch.CLASSIFICATION,
        threads: int | None = None,
    ) -> None:
        self.encoder, self.operations, self.learning = encoder, tuple(operations), learning
        self.labels = labels.copy()
        self.labels.flags.writeable = False
        self.target, self.task, self.is_regression = target, task, task == finch.REGRESSION
        if task != finch.CLASSIFICATION and not (self.is_regression and len(labels) == 1):
            raise BitfinchError("a model is a classification, or a regression with one output")
        self.threads = thread_count(threads)
        is_bits = not isinstance(encoder, ValueEncoder)
        self.tensors = graph.tensors(graph.input_tensor(encoder.width, is_bits), operations)
        self.tail = tail = find_tail(operations, self.tensors)
        if labels.shape != (self.tensors[-1].size,) or len(set(labels.tolist())) != len(labels):
            raise BitfinchError("each output needs a label of its own")
        if learning:
            learning.check(encoder.inputs, self.chain.widths)
        self.network: Runner
        if is_bits and tail and not (tail.front or tail.ending) and tail.prior is None:
            self.network = tail.chain.network(self.threads, encoder.tests)
        elif is_bits and tail and tail.bits:
            raise BitfinchError("dense 1-bit layers that end a model must read its encoder's bits")
        else:
            self.network = self._program(operations)

    @property
    def is_one_class(self) -> bool:
        return len(self.labels) == 1 and not self.is_regression and self.learning is not None

    @property
    def chain(self) -> Chain:
        """The dense 1-bit layers at its end; in a 1-bit model from `train`, all."""
        if self.tail is None:
            raise BitfinchError("the model does not end in a dense 1-bit layer")
        return self.tail.chain

    def predict(self, x: Any) -> Array:
        """Each row's label; on a tie, the first. For a regression, its value."""
        if self.is_regression:
            return self.scores(x)[:, 0]
        return self.labels[self._run(self.network.best, x)]

    def best(self, x: Any) -> Array:
        """The same, as indices into `labels`."""
        return self._run(self.network.best, x)

    def scores(self, x: Any) -> Array:
        """float32 (rows, outputs), in the order of `labels`."""
        return self._run(self.network.scores, x)

    def _run(self, kernel: Callable[[Array], Array], x: Any) -> Array:
        if self.encoder.takes_as_is(x):  # spares one row a microsecond of Python
            try:
                return kernel(x)
            except BadValueError:
                pass  # the general path says which value it was
        return self.encoder.apply(kernel, x)

    def probabilities(self, x: Any) -> Array:
        """The softmax of the scores, unless they are probabilities already. `train` calibrates them."""
        if self.is_regression:
            raise BitfinchError("a regression has no probabilities")
        return self.softmax(self.scores(x))

    def softmax(self, scores: Array) -> Array:
        last = self.operations[-1] if self.operations else None
        if isinstance(last, Normalise) and last.function != "log softmax":
            return np.asarray(scores / scores.sum(axis=1, keepdims=True))
        is_import = self.learning and isinstance(self.encoder, ValueEncoder)  # a trained model's scores are log odds
        return softmax(scores * np.float32(self.learning.softmax_scale) if self.learning and is_import else scores)

    def unfamiliarity(self, x: Any) -> Array:
        """float (rows,); above 1 means "never seen the like"."""
        self.check_knows_usual()
        return self.answers(x).unfamiliarity

    def check_knows_usual(self) -> None:
        if not (self.learning and self.learning.familiarity):
            raise BitfinchError("this model does not know what is usual; bitfinch.remember(model, x) tells it")

    def answers(self, x: Any) -> Answers:
        """All three in one pass over the rows."""
        best, confidence, unfamiliarity = self.encoder.apply(self.answer_values, x).T
        return Answers(best.astype(np.intp), confidence, unfamiliarity)

    def answer_values(self, values: Array) -> Array:
        """The same as (rows, 3), for rows as the kernel reads them."""
        answers, learning = np.full((len(values), 3), np.nan), self.learning
        step = max(1, ANSWERED_VALUES // max(len(self.labels), self.encoder.inputs // 4, 32))
        for part in (slice(start, start + step) for start in range(0, len(values), step)):
            scores = self.network.scores(values[part])
            answers[part, 0], answers[part, 1] = scores.argmax(axis=1), self.softmax(scores).max(axis=1)
            if learning and (known := learning.familiarity):
                bits = self.chain_bits(values[part])
                distances, typical = learning.distances(bits, self.encoder.buckets(values[part]))
                odd = np.exp(known.judge(known.parts(values[part], distances), scores).clip(max=60))
                denied = known.denial(bits, typical, self.chain.widths[0]).max(axis=1, initial=0)
                answers[part, 2] = np.where(denied > 1, np.maximum(odd, denied), odd)
        return answers

    def chain_bits(self, values: Array) -> Array:
        """The chain's packed input, for rows as the kernel reads them."""
        if isinstance(self.encoder, ValueEncoder):
            return pack_bits(self.front[0].scores(values) > 0)
        return self.encoder.tests.encode(values, self.threads)

    @cached_property
    def front(self) -> list[Runner]:
        """What gives the chain's input and, if there is one, the prior."""
        assert self.tail
        numbers = [number for number in (self.tail.bits, self.tail.prior) if number is not None]
        parts = (graph.leading_to(self.tail.front, number) for number in numbers)
        return [self._program(part) for part in parts]

    def _program(self, operations: Sequence[Operation]) -> Runner:
        from bitfinch.model.fusing import compile_program  # most models start faster without these
        from bitfinch.model.on_bits import ProgramOnBits

        if isinstance(self.encoder, ValueEncoder):
            return compile_program(self.encoder.width, operations, self.threads)
        return ProgramOnBits(self.encoder.tests, operations, self.threads)

    @property
    def layers(self) -> dict[int, Linear]:
        """By the number of their result."""
        return {number: one for number, one in enumerate(self.operations, 1) if isinstance(one, Linear)}

    @property
    def widths(self) -> list[int]:
        return [self.encoder.width, *(len(layer.weights) for layer in self.layers.values())]

    @property
    def weight_count(self) -> int:
        return sum(layer.inputs * len(layer.weights) for layer in self.layers.values())

    @property
    def multiply_adds(self) -> int:
        return sum(layer.inputs * self.tensors[number].size for number, layer in self.layers.items())

    @property
    def parts(self) -> finch.Parts:
        return finch.Parts(self.encoder, self.operations, self.labels, self.learning, self.target, self.task)

    def replace(self, **parts: Any) -> "Model":
        """Another model, with some parts exchanged: `model.replace(learning=None)` is for inference only."""
        merged: dict[str, Any] = {**self.parts._asdict(), "threads": self.threads, **parts}
        return Model(**merged)

    def to_bytes(self, private: bool = False) -> bytes:
        """Only with `private` does it hold the rows that were said to be "none of these"."""
        return finch.to_bytes(self.parts, private)

    def save(self, path: FilePath) -> None:
        write_atomically(path, self.to_bytes())

    def __reduce__(self) -> tuple[Any, ...]:
        return from_bytes, (self.to_bytes(private=True), self.threads)  # lets copy and multiprocessing carry a model

    def __repr__(self) -> str:
        return f"<bitfinch.Model {'-'.join(map(str, self.widths))}>"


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

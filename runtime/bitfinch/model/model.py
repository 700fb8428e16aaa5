"""A trained network, ready to run."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bitfinch.errors import BitfinchError
from bitfinch.files import FilePath, write_atomically
from bitfinch.inputs.encoder import Encoder
from bitfinch.inputs.labels import Target
from bitfinch.inputs.values import ValueEncoder
from bitfinch.kernels.arrays import Array, pack_bits
from bitfinch.kernels.direct import OneRow, Shortcut
from bitfinch.kernels.native import BadValueError, thread_count
from bitfinch.kernels.network import Runner
from bitfinch.model import container, finch, graph
from bitfinch.model.chain import Chain, find_tail
from bitfinch.model.memory import LearningSection
from bitfinch.model.operations import Linear, Normalise, Operation

if TYPE_CHECKING:
    from bitfinch.kernels.program import Program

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
        elif tail and tail.prior is not None and tail.chain.is_silent:  # a side chain that has yet to learn
            self.network = self._program(tail.without_chain())
        else:
            self.network = self._program(operations)
        self._one_row = OneRow(self.network, encoder.plain_shapes, encoder.plain_types)
        self._one_label = self._one_row.labelling(self.labels, encoder.lone_row)
        self._one_scores = self._one_row.scoring()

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
            return self.scores(x).ravel()
        one = self._one_label(x)
        if one is None and type(x) is not np.ndarray:
            one = self._one_label(x := self.encoder.simplified(x))
        return self.labels.take(self._run(self.network.best, x)) if one is None else one

    def best(self, x: Any) -> Array:
        """The same, as indices into `labels`."""
        return self._run(self.network.best, x)

    def scores(self, x: Any) -> Array:
        """float32 (rows, outputs), in the order of `labels`."""
        one = self._one_scores(x)
        return self._run(self.network.scores, x) if one is None else one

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
        one = self._one_probabilities(x)
        return self._into_probabilities(self.scores(x)) if one is None else one

    @cached_property
    def _one_probabilities(self) -> Shortcut:
        return self._one_row.scoring(self._softmax) if self._softmax else lambda _: None

    @cached_property
    def _softmax(self) -> "Program | None":
        """None if the scores are shares already."""
        from bitfinch.kernels.program import softmax_program

        last = self.operations[-1] if self.operations else None
        if isinstance(last, Normalise) and last.function != "log softmax":
            return None
        is_import = isinstance(self.encoder, ValueEncoder)  # a trained model's scores are log odds
        scale = self.learning.softmax_scale if self.learning and is_import else 1
        return softmax_program(len(self.labels), scale, self.threads)

    def _into_probabilities(self, scores: Array) -> Array:
        """Overwrites the scores, so that many classes need no second array."""
        if self._softmax is None:
            return np.asarray(np.divide(scores, scores.sum(axis=1, keepdims=True), out=scores))
        try:
            return self._softmax.in_place(scores)
        except BadValueError:
            raise BitfinchError("a row's values are so large that its scores are infinite") from None

    def softmax(self, scores: Array) -> Array:
        return self._into_probabilities(np.array(scores, np.float32, order="C"))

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
        return Answers(
            np.zeros(len(best), np.intp) if self.is_regression else best.astype(np.intp), confidence, unfamiliarity
        )

    def estimates(self, x: Any) -> tuple[Array, Array]:
        """A regression's values and their unfamiliarity, in one pass over the rows."""
        if not self.is_regression:
            raise BitfinchError("only a regression has estimates; a classification has answers")
        values, _, unfamiliarity = self.encoder.apply(self.answer_values, x).T
        return values.astype(np.float32), unfamiliarity

    def answer_values(self, values: Array) -> Array:
        """(rows, 3) for rows as the kernel reads them: the best index or a regression's value, and the other two."""
        answers, learning = np.full((len(values), 3), np.nan, order="F"), self.learning
        step = max(1, ANSWERED_VALUES // max(len(self.labels), self.encoder.inputs // 4, 32))
        for part in (slice(start, start + step) for start in range(0, len(values), step)):
            if learning and (known := learning.familiarity):
                bits = self.chain_bits(values[part])
                scores = self._on_chain_bits.scores(bits) if self._on_chain_bits else self.network.scores(values[part])
                distances, typical = learning.distances(bits, self.encoder.buckets(values[part]))
                odd = np.exp(np.minimum(known.judge(known.parts(values[part], distances), scores), 60))
                if known.denied is not None:
                    denied = known.denial(bits, typical, self.chain.widths[0]).max(axis=1, initial=0)
                    odd = np.where(denied > 1, np.maximum(odd, denied), odd)
                answers[part, 2] = odd
            else:
                scores = self.network.scores(values[part])
            best = scores.argmax(axis=1)
            answers[part, 0] = scores[:, 0] if self.is_regression else best
            answers[part, 1] = self._into_probabilities(scores).take(best + np.arange(0, scores.size, scores.shape[1]))
        return answers

    @cached_property
    def _on_chain_bits(self) -> Runner | None:
        """What gives the scores from the chain's input, if that is all they need."""
        if not isinstance(self.encoder, ValueEncoder):
            return self.network
        is_whole = self.tail and self.tail.prior is None and not self.tail.ending
        return self.chain.network(self.threads) if is_whole else None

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
        from bitfinch.model.fusing import compile_program  # most models start faster without it

        source = self.encoder.width if isinstance(self.encoder, ValueEncoder) else self.encoder.tests
        return compile_program(source, operations, self.threads)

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
    with container.making_sense():
        return Model(*finch.from_bytes(content), threads=threads)


def load(path: FilePath, threads: int | None = None) -> Model:
    """Read a .finch file. `threads` is the most that one call may use; by default, all cores."""
    return container.load(path, from_bytes, thread_count(threads))

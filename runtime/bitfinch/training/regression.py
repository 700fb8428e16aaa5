"""What differs in training when the answer is a number: the fitness is minus the squared error."""

from dataclasses import replace

import numpy as np

from bitfinch.inputs.targets import explained_share
from bitfinch.kernels.arrays import Array
from bitfinch.model.finch import REGRESSION
from bitfinch.model.model import Model
from bitfinch.training.examples import Examples
from bitfinch.training.loop import Judge
from bitfinch.training.nes import Batch


def value_batch(bits: Array, targets: Array) -> Batch:
    """It has no classes, which tells the kernel that a score plus its prior is an error."""
    rows = len(bits)
    return Batch(bits, np.empty((rows, 0), np.uint8), np.ones(rows, np.float32), -targets.astype(np.float32)[:, None])


class Units:
    """Training sees targets with a mean of 0 and a deviation of 1."""

    def __init__(self, targets: Array) -> None:
        self._mean = float(targets.mean())
        self._deviation = max(float(targets.std()), abs(self._mean) * 1e-7, 1e-30)

    def standard(self, targets: Array) -> Array:
        return np.asarray((targets - self._mean) / self._deviation, np.float32)

    def restored(self, model: Model) -> Model:
        """The regression that answers in the user's units."""
        chain, learning = model.chain, model.learning and replace(model.learning, softmax_scale=1 / self._deviation)
        chain = chain._replace(scale=chain.scale * self._deviation, bias=chain.bias * self._deviation + self._mean)
        return model.replace(operations=chain.operations(), learning=learning, task=REGRESSION)


class ValueExamples(Examples):
    def batch(self, rows: Array, rng: np.random.Generator) -> Batch:
        targets, share = self._answers[rows], self.pace.blended_share
        return value_batch(self._blended(rows, rng), targets + share * (targets[::-1] - targets))


class ValueJudge(Judge):
    def _answer(self, model: Model) -> Array:
        return np.asarray(model.network.scores(self._bits)[:, 0])

    def _merits(self, given: Array) -> tuple[float, float, float]:
        share = explained_share(self._wanted, given)
        return share, share, (1 - share) / len(given) ** 0.5

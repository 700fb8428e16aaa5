"""The loss of a network on some rows, while one neuron changes. A move costs a few passes over one vector."""

import math

import numpy as np

from bitfinch.kernels.arrays import Array, unpack_bits
from bitfinch.kernels.network import sums
from bitfinch.training.annealing import Move
from bitfinch.training.distribution import Distribution
from bitfinch.training.nes import Batch


class Trace:
    """What every layer of the most likely network makes of a batch. All arrays have the rows last."""

    def __init__(self, distribution: Distribution, batch: Batch) -> None:
        self.distribution, first = distribution, distribution.layers[0]
        packed = [layer.signs()[0] for layer in distribution.layers]
        self.weights = [
            unpack_bits(one, layer.inputs) * np.float32(2) - 1
            for one, layer in zip(packed, distribution.layers, strict=True)
        ]
        self.allowed = np.ascontiguousarray(batch.allowed.T, np.float32)
        self.importance = batch.importance / batch.importance.sum()
        self.inputs = [_signs_by_input(batch.bits, first.inputs)]
        self.sums = [np.ascontiguousarray(sums(batch.bits, packed[0], first.inputs, first.threads).T)]
        later_inputs, later_sums = self.onward(0, self.sums[0])
        self.inputs += later_inputs
        self.sums += later_sums

    def centres(self, index: int) -> Array:
        return np.asarray(self.weights[index] @ self.distribution.layers[index].input_mean)

    def onward(self, index: int, layer_sums: Array) -> tuple[list[Array], list[Array]]:
        """The inputs and sums of the layers after one that has these sums."""
        distribution, inputs, all_sums = self.distribution, [], []
        for hidden in range(index, len(distribution.deviations)):
            highest_off = self.centres(hidden) - distribution.layer_shifts[hidden] * distribution.deviations[hidden]
            inputs.append(_signs(layer_sums > highest_off[:, None]))
            layer_sums = self.weights[hidden + 1] @ inputs[-1].astype(np.float32)
            all_sums.append(layer_sums)
        return inputs, all_sums

    def scores(self, last_sums: Array) -> Array:
        scale = self.distribution.scale
        return np.asarray(last_sums * scale + (self.distribution.layer_shifts[-1] - self.centres(-1) * scale)[:, None])

    def losses(self, last_sums: Array) -> Array:
        """Each row's cross-entropy, times its share of the batch."""
        scores = self.scores(last_sums)
        return np.asarray((_log_sum_exp(scores) - np.einsum("cr,cr->r", scores, self.allowed)) * self.importance)


class NeuronCost:
    """For moves on two groups: one neuron's weights, and its shift."""

    def __init__(self, trace: Trace, index: int, neuron: int) -> None:
        self._trace, self._index, self._neuron = trace, index, neuron
        self.weights = trace.weights[index][neuron]
        self.shift = trace.distribution.layer_shifts[index][neuron : neuron + 1]
        self._inputs, self._mean = trace.inputs[index], trace.distribution.layers[index].input_mean
        # Counted in inputs that match their weights, a flip only adds or subtracts its input.
        self._width = len(self.weights)
        matches = ((trace.sums[index][neuron] + self._width) / 2).astype(
            np.int16 if self._width < 1 << 15 else np.int32
        )
        state = matches, float(self.weights @ self._mean), float(self.shift[0])
        self._state = self._tried = state
        self._loss = self._tried_loss = self.loss(*state)

    def loss(self, matches: Array, centre: float, shift: float) -> float:
        """Up to a constant."""
        raise NotImplementedError

    def change(self, move: Move) -> float:
        (flips, shifted), (matches, centre, shift) = move, self._state
        for place, weight in zip(flips.indices.tolist(), flips.new.tolist(), strict=True):
            matches = matches + self._inputs[place] if weight > 0 else matches - self._inputs[place]
            centre += 2 * weight * self._mean.item(place)
        self._tried = matches, centre, shifted.new.item() if len(shifted.new) else shift
        self._tried_loss = self.loss(*self._tried)
        return self._tried_loss - self._loss

    def accept(self) -> None:
        self._state, self._loss = self._tried, self._tried_loss

    def finish(self) -> None:
        """Bring the distribution and the trace up to date with the accepted moves."""
        self._trace.distribution.layers[self._index].neuron_logits(self._neuron)[:] = self.weights
        self._trace.sums[self._index][self._neuron] = self._state[0] * np.float32(2) - self._width


class HiddenCost(NeuronCost):
    """A hidden neuron reaches the loss only through its bit, so each row's loss is found once for both its values."""

    def __init__(self, trace: Trace, index: int, neuron: int) -> None:
        self._deviation = trace.distribution.deviations[index].item(neuron)
        self._output = trace.inputs[index + 1][neuron]
        next_sums = trace.sums[index + 1] - np.outer(2 * trace.weights[index + 1][:, neuron], self._output)
        self._flipped_inputs, later_sums = trace.onward(index + 1, next_sums)
        self._flipped_sums = [next_sums, *later_sums]
        self._cost_of_firing = (trace.losses(trace.sums[-1]) - trace.losses(self._flipped_sums[-1])) * self._output
        super().__init__(trace, index, neuron)

    def _fires(self, matches: Array, centre: float, shift: float) -> Array:
        return matches > math.floor((centre - shift * self._deviation + self._width) / 2)

    def loss(self, matches: Array, centre: float, shift: float) -> float:
        return float(self._cost_of_firing.dot(self._fires(matches, centre, shift).astype(np.float32)))

    def finish(self) -> None:
        super().finish()
        rows = np.flatnonzero(self._fires(*self._state) != (self._output > 0))
        self._output[rows] *= -1
        later = self._trace.inputs[self._index + 2 :] + self._trace.sums[self._index + 1 :]
        for own, flipped in zip(later, self._flipped_inputs + self._flipped_sums, strict=True):
            own[:, rows] = flipped[:, rows]


class OutputCost(NeuronCost):
    """The other classes' scores stay, and enter as one number a row."""

    def __init__(self, trace: Trace, index: int, neuron: int) -> None:
        self._scale = trace.distribution.scale.item()
        self._others = _log_sum_exp(np.delete(trace.scores(trace.sums[-1]), neuron, axis=0))
        self._if_right = trace.allowed[neuron] * trace.importance
        super().__init__(trace, index, neuron)

    def loss(self, matches: Array, centre: float, shift: float) -> float:
        offset = shift - (centre + self._width) * self._scale
        lead = matches.astype(np.float32) * (2 * self._scale) + offset - self._others
        softened = np.maximum(lead, 0) + np.log(1 + np.exp(-np.abs(lead)))
        return float(self._trace.importance.dot(softened) - self._if_right.dot(lead))


class ScaleCost:
    """For moves on one group: the log of the factor on the scores' scale."""

    def __init__(self, trace: Trace) -> None:
        self._trace, self._centred = trace, trace.sums[-1] - trace.centres(-1)[:, None]
        self._loss = self._tried_loss = float(trace.losses(trace.sums[-1]).sum())

    def change(self, move: Move) -> float:
        trace = self._trace
        factor = math.exp(move[0].new.item() - move[0].old.item())
        self._tried_loss = float(trace.losses(trace.sums[-1] + self._centred * (factor - 1)).sum())
        return self._tried_loss - self._loss

    def accept(self) -> None:
        self._loss = self._tried_loss


def _signs(truths: Array) -> Array:
    return truths.view(np.int8) * np.int8(2) - np.int8(1)


def _signs_by_input(bits: Array, width: int) -> Array:
    """int8 (width, rows). Turning the bytes before they are unpacked is many times faster."""
    turned = np.ascontiguousarray(bits.view(np.uint8).T)[:, None]
    masks = (1 << np.arange(8, dtype=np.uint8))[:, None]
    return _signs(turned & masks != 0).reshape(-1, len(bits))[:width]


def _log_sum_exp(scores: Array) -> Array:
    top = scores.max(axis=0)
    return np.asarray(top + np.log(np.exp(scores - top).sum(axis=0)))

"""The corrections that learning goes over again, in bounded memory."""

import numpy as np

from bitfinch.kernels.arrays import Array, blocks
from bitfinch.kernels.network import distances

MOST_ROWS, MOST_BYTES = 2048, 4 << 20
OTHER_WEIGHT = 0.5  # of a row of a new class, or one that only rules a class out


class Replay:
    """Encoded rows with their allowed classes, oldest first."""

    def __init__(self, bits: Array, allowed: Array, width: int) -> None:
        self.bits, self.allowed, self._width = bits, allowed, width

    def __len__(self) -> int:
        return len(self.bits)

    def add_class(self) -> None:
        """Feedback that only rules a class out leaves the new one open."""
        self.allowed = np.column_stack([self.allowed, self.allowed.sum(axis=1) > 1]).astype(np.uint8)

    def supersede(self, row: Array, allowed: Array, radius: float) -> Array:
        """Drop what was said of all but identical rows. Returns `allowed`, narrowed by what does not contradict it."""
        bits, own = (np.ascontiguousarray(rows[:, : blocks(self._width)]) for rows in (self.bits, row))
        near = np.flatnonzero(distances(bits, own, self._width)[:, 0] <= radius)
        for older in self.allowed[near[::-1]]:
            if (allowed & older).any():
                allowed = allowed & older
        self._drop(near)
        return allowed

    def add(self, row: Array, allowed: Array) -> None:
        """When full, the commonest class gives up its oldest row, so a rare one is never crowded out."""
        if len(self) >= min(MOST_ROWS, max(64, MOST_BYTES // (row.nbytes + allowed.nbytes))):
            kinds = self._kinds()
            self._drop((kinds == np.bincount(kinds).argmax()).argmax(keepdims=True))
        self.bits, self.allowed = np.concatenate([self.bits, row]), np.concatenate([self.allowed, [allowed]])

    def _drop(self, rows: Array) -> None:
        if len(rows):
            self.bits, self.allowed = np.delete(self.bits, rows, axis=0), np.delete(self.allowed, rows, axis=0)

    def _kinds(self) -> Array:
        """A row's class, or one more kind where several are allowed."""
        allowed = self.allowed
        return np.asarray(np.where(allowed.sum(axis=1) == 1, allowed.argmax(axis=1), allowed.shape[1]))

    def weights(self, old_classes: int) -> Array:
        return balanced(self._kinds(), old_classes)


def balanced(kinds: Array, old_classes: int) -> Array:
    """Each row's weight. An old class with more than an even share of the rows counts for no more than that, or the
    model would come to favour it everywhere."""
    even = len(kinds) / min(old_classes, 10)
    return np.where(kinds < old_classes, np.minimum(1, even / np.bincount(kinds)[kinds]), OTHER_WEIGHT).astype(
        np.float32
    )

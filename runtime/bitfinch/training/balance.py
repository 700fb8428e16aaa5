"""How much each class counts in training."""

import numpy as np

from bitfinch.kernels.arrays import Array

LEAST_BALANCE = 0.1
DOMINANT = (0.7, 0.9)  # as the largest class's share passes these, plain accuracy stops meaning anything


def class_weights(sizes: Array, balance: float | None) -> Array:
    """What a row of each class weighs. At a balance of 0 all rows count alike, and at 1 all classes."""
    shares = sizes / sizes.sum()
    if balance is None:
        balance = float(np.interp(shares.max(), DOMINANT, (LEAST_BALANCE, 1)))
    return np.asarray(1 - balance + balance / (len(sizes) * shares))

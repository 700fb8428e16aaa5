"""A quick task for `evolve`: which of two inputs is the larger, after allowing for their ranges."""

import numpy as np

INPUTS = [(-1, 1), (100, 300)]


def examples(count, seed):
    x = np.random.default_rng(seed).uniform(*np.transpose(INPUTS), (count, 2))
    return x, (x[:, 0] > (x[:, 1] - 200) / 100).astype(int)


def share_right(model, seed):
    x, y = examples(100, seed)
    return np.mean(model.best(x) == y)

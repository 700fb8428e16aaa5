"""Checks that the kernel, as compiled for this machine, predicts what plain numpy does."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from bitfinch import BitfinchError, Model
from bitfinch.kernels.arrays import Array, unpack_bits
from bitfinch.kernels.native import BACKENDS, backend_name
from bitfinch_cli.standard_net import LEVEL, random_model

# Part-filled words and blocks, and counts that outgrow a byte. The first is work enough for all the threads.
SHAPES = ((1100, 300, 70), (1024, 64, 10), (65, 17, 33, 2), (7, 3))
ROWS, THREADS = 131, 3  # two whole chunks of rows, and three that go one by one


def backends_to_check() -> list[str]:
    """Only the one that BITFINCH_ISA names, if it is set: that is how a faulty one is avoided."""
    return [backend_name()] if os.environ.get("BITFINCH_ISA") else list(BACKENDS)


def check_against_numpy(backends: Sequence[str]) -> None:
    faults: dict[str, str] = {}
    for widths in SHAPES:
        model = random_model(widths, THREADS)
        x = np.random.default_rng(0).integers(256, size=(ROWS, widths[0]), dtype=np.uint8)
        x[[64, -1]] = (1 - unpack_bits(model.chain.weights[0][:1], widths[0])) * 255  # the highest count there is
        x[:60] *= np.random.default_rng(1).random((60, widths[0])) < 0.2  # few set bits take another path
        expected = _plain_scores(model, x)
        for name in backends:
            with _forced(name):
                copy = model.replace()
                if not (_gives(copy, x, expected) and _gives(copy, x.astype(np.float32), expected)):
                    faults.setdefault(name, f"a {'-'.join(map(str, widths))} net")
    if faults:
        found = "; ".join(f"the {name} kernel gives wrong answers here, on {case}" for name, case in faults.items())
        raise _failure(found, [name for name in backends if name not in faults])


def check_agreement(model: Model, x: Array, backends: Sequence[str]) -> None:
    """The last back end is the plainest, so the others are held to it."""
    scores = {}
    for name in backends:
        with _forced(name):
            scores[name] = model.replace().scores(x)
    odd = [name for name in backends if not np.array_equal(scores[name], scores[backends[-1]], equal_nan=True)]
    if odd:
        found = f"this model scores differently on {' and '.join(odd)} than on {backends[-1]}"
        raise _failure(found, [name for name in backends if name not in odd])


def _gives(model: Model, x: Array, scores: Array) -> bool:
    best = scores.argmax(axis=1)
    one_by_one = [model.predict(x[row : row + 1])[0] for row in range(8)]
    pairs = (model.scores(x), scores), (model.predict(x), best), (one_by_one, best[:8])
    return all(np.array_equal(*pair) for pair in pairs)


def _plain_scores(model: Model, x: Array) -> Array:
    chain, fired = model.chain, x >= LEVEL
    for packed, width, threshold in zip(chain.weights, chain.widths, [*chain.thresholds, np.zeros(1)], strict=False):
        sums = (fired.astype(np.float32) * 2 - 1) @ (unpack_bits(packed, width).T.astype(np.float32) * 2 - 1)
        fired = sums >= threshold
    return np.asarray(sums * chain.scale + chain.bias)


@contextmanager
def _forced(backend: str) -> Iterator[None]:
    before = os.environ.get("BITFINCH_ISA")
    os.environ["BITFINCH_ISA"] = backend
    try:
        yield
    finally:
        if before is None:
            del os.environ["BITFINCH_ISA"]
        else:
            os.environ["BITFINCH_ISA"] = before


def _failure(found: str, sound: Sequence[str]) -> BitfinchError:
    if sound:
        advice = f"To work round it, run `export BITFINCH_ISA={sound[0]}`"
    elif os.environ.get("BITFINCH_ISA"):
        advice = "Unset BITFINCH_ISA to check the other kernels"
    else:
        advice = "No value of BITFINCH_ISA avoids it: reinstall bitfinch with another compiler, such as CC=clang"
    return BitfinchError(
        f"the self-check failed: {found}. {advice}. Please report this, with your processor and compiler"
    )

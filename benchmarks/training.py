"""Time and memory to 97% on MNIST with a 784-512-10 1-bit net on one thread, beside straight-through in PyTorch.

Each gets the fewest epochs that reach 97% on 10,000 held-out training images (median of the seeds), with its
schedule fitted to that number. It is then timed on all 60,000, from arrays in memory to a finished model."""

import math
import time
from collections.abc import Callable
from itertools import count
from statistics import median
from typing import Any

from benchmarks import datasets
from benchmarks.measuring import SEEDS, megabytes, result, start, table
from bitfinch.kernels.arrays import Array

TARGET = 0.97
Predict = Callable[[Array], Array]


def _nes() -> Callable[[Array, Array, int, int], Predict]:
    from bitfinch import train

    return lambda x, y, epochs, seed: (
        train(x, y, (512,), 1, epochs=epochs, seed=seed, threads=1, validation=0, progress=False).predict
    )


def _straight_through(rate: float = 0.01, batch: int = 128) -> Callable[[Array, Array, int, int], Predict]:
    """Its rate and batch size were the fastest to the target on the held-out images."""
    import torch
    from torch import nn

    torch.set_num_threads(1)
    torch.optim.Adam([torch.zeros(1)])  # its first use imports much

    class Sign(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
        forward = staticmethod(lambda _, values: values.sign())
        backward = staticmethod(lambda _, slope: slope)

    def train(x: Array, y: Array, epochs: int, seed: int) -> Predict:
        torch.manual_seed(seed)
        first, last = nn.Linear(784, 512, bias=False), nn.Linear(512, 10, bias=False)
        norms = nn.ModuleList([nn.BatchNorm1d(512), nn.BatchNorm1d(10)])
        nn.init.constant_(norms[0].bias, SPARSE_START)

        def net(images: Any) -> Any:
            sums = (images.flatten(1) >= 85).float().mul_(2).sub_(1) @ Sign.apply(first.weight).T
            return norms[1](Sign.apply(nn.functional.hardtanh(norms[0](sums))) @ Sign.apply(last.weight).T)

        optimiser = torch.optim.Adam([first.weight, last.weight, *norms.parameters()], rate, fused=True)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs * math.ceil(len(x) / batch))
        images, labels = torch.from_numpy(x), torch.from_numpy(y).long()
        for _ in range(epochs):
            for rows in torch.randperm(len(x)).split(batch):
                optimiser.zero_grad()
                nn.functional.cross_entropy(net(images[rows]), labels[rows]).backward()
                optimiser.step()
                schedule.step()
        norms.eval()
        return lambda test: net(torch.from_numpy(test)).argmax(1).numpy()

    return train


SPARSE_START = -1.5  # as in bitfinch, few neurons fire at first
METHODS = {"bitfinch": _nes, "PyTorch, straight-through": _straight_through}


def run(method: str, epochs: int, seed: int, held_out: bool) -> list[float]:
    """Accuracy, seconds, peak MB, and how much of that is neither Python, numpy nor the data."""
    x, y, x_test, y_test = datasets.mnist()
    floor, train = megabytes("VmRSS"), METHODS[method]()
    if held_out:
        x, y, x_test, y_test = x[:50000], y[:50000], x[50000:], y[50000:]
    started = time.perf_counter()
    predict = train(x, y, epochs, seed)
    seconds, memory = time.perf_counter() - started, megabytes()
    return [float((predict(x_test) == y_test).mean()), seconds, memory, memory - floor]


def _median_run(method: str, epochs: int, held_out: bool) -> list[float]:
    runs = [result(start("training.run", method, epochs, seed, held_out)) for seed in SEEDS]
    return [median(figures) for figures in zip(*runs, strict=True)]


def main() -> None:
    rows = []
    for method in METHODS:
        epochs = next(epochs for epochs in count(1) if _median_run(method, epochs, held_out=True)[0] >= TARGET)
        accuracy, seconds, memory, own = _median_run(method, epochs, held_out=False)
        rows.append([method, epochs, f"{accuracy:.2%}", f"{seconds:.2f} s", f"{memory:.0f} MB", f"{own:.0f} MB"])
    table(["Method", "Epochs", "Test accuracy", "Time", "Peak memory", "Of that, beyond numpy and the data"], rows)

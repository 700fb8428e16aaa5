"""1-bit against 8-bit activations in narrow nets, with the same passes on one thread."""

import time
from statistics import median

import bitfinch
from benchmarks import datasets
from benchmarks.measuring import SEEDS, table
from bitfinch.learning.side import for_inference

DATA = {"MNIST": (datasets.mnist, 12), "MAGIC": (lambda: datasets.shuffled("magic", 15_000), 40)}
HIDDEN = [(20, 20), (64,)]


def run(data: datasets.Split, hidden: tuple[int, ...], bits: int, epochs: int, seed: int) -> tuple[float, float, int]:
    started = time.perf_counter()
    model = bitfinch.train(
        data.x, data.y, hidden, epochs=epochs, seed=seed, threads=1, activation_bits=bits, progress=False
    )
    seconds = time.perf_counter() - started
    return float((model.predict(data.x_test) == data.y_test).mean()), seconds, len(for_inference(model).to_bytes())


def main() -> None:
    rows = []
    for name, (load, epochs) in DATA.items():
        data = load()
        for hidden, bits in ((hidden, bits) for hidden in HIDDEN for bits in (1, 8)):
            runs = [run(data, hidden, bits, epochs, seed) for seed in SEEDS]
            accuracy, seconds, size = map(median, zip(*runs, strict=True))
            figures = [f"{accuracy:.2%}", f"{seconds:.1f} s", f"{size / 1024:.1f} KiB"]
            rows.append([name, "-".join(map(str, hidden)), bits, epochs, *figures])
    table(["Data", "Hidden", "Activation bits", "Passes", "Test accuracy", "Time", "File for inference"], rows)

"""`train(x, y)` with no options, and the size of its file."""

import time
from statistics import median

import bitfinch
from benchmarks import datasets
from benchmarks.measuring import SEEDS, megabytes, result, start, table

DATA = {
    "MNIST": datasets.mnist,
    "MAGIC": lambda: datasets.shuffled("magic", 15_000),
    "Covertype": lambda: datasets.shuffled("covertype", 500_000),
}


def run(name: str, seed: int) -> tuple[str, list[float]]:
    data, started = DATA[name](), time.perf_counter()
    model = bitfinch.train(data.x, data.y, seed=seed, progress=False)
    seconds, encoder = time.perf_counter() - started, model.encoder
    encoder_bytes = sum(
        part.nbytes for part in (encoder.levels, encoder.cut_counts, encoder.cuts, encoder.missing, encoder.spans)
    )
    least = model.weight_count / 8 + 4 * sum(model.chain.widths[1:]) + encoder_bytes
    size, whole = len(model.replace(learning=None).to_bytes()), len(model.to_bytes())
    accuracy, memory = (
        (model.predict(data.x_test) == data.y_test).mean(),
        megabytes(),
    )
    return "-".join(map(str, model.chain.widths)), [accuracy, seconds, memory, whole, size, size - least]


def main() -> None:
    rows = []
    for name in DATA:
        nets, runs = zip(*(result(start("defaults.run", name, seed)) for seed in SEEDS), strict=True)
        accuracy, seconds, memory, whole, size, excess = map(median, zip(*runs, strict=True))
        sizes = [f"{whole / 1024:.1f} KiB", f"{size / 1024:.1f} KiB", f"{excess:,.0f} bytes"]
        rows.append([name, nets[0], f"{accuracy:.2%}", f"{seconds:.1f} s", f"{memory:.0f} MB", *sizes])
    table(["Data", "Net", "Test accuracy", "Time", "Peak memory", "File", "For inference", "Of that, overhead"], rows)

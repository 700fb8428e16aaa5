"""Time, memory and disk writes of 10,000 feedbacks to the activity model, on one thread."""

import tempfile
import time
from statistics import median

import numpy as np

import bitfinch
from benchmarks.measuring import megabytes, process_figure, result, start, table

COUNT, SPAN = 10_000, 500


def run(folder: str, place: str) -> list[float]:
    with np.load(f"{folder}/rows.npz") as data:
        x, y = data["x"], data["y"]
    model, times, memory = bitfinch.load(f"{folder}/model", threads=1), [], []
    written = process_figure("io", "wchar")
    with tempfile.TemporaryDirectory(dir=place) as own:
        with bitfinch.Learner(model, f"{own}/profile") as learner:
            for count in range(1, COUNT + 1):
                started = time.perf_counter()
                learner.feedback(x[count % len(x)], y[count % len(x)])
                times.append(time.perf_counter() - started)
                if count in (COUNT // 4, COUNT):
                    memory.append(megabytes())
        written, started = process_figure("io", "wchar") - written, time.perf_counter()
        with bitfinch.Learner(model, f"{own}/profile") as learner:
            opened = time.perf_counter()
            learner.undo()
            undone = time.perf_counter()
    return [median(times[:SPAN]), median(times[-SPAN:]), *memory, written / COUNT, opened - started, undone - opened]


def main() -> None:
    from benchmarks.feedback import fold_rows, motion  # kept out of the measured process

    data, (training, _, people) = motion(), fold_rows(0)
    rows, lines = np.random.default_rng(0).permutation(np.flatnonzero(np.isin(data.person, people))), []
    with tempfile.TemporaryDirectory() as folder:
        bitfinch.train(data.x[training], data.y[training], progress=False).save(f"{folder}/model")
        np.savez(f"{folder}/rows.npz", x=data.upside_down[rows], y=data.y[rows])
        for name, place in [("In memory: no flush", "/dev/shm"), ("On disk", folder)]:
            first, last, early, late, written, opening, undoing = result(start("endurance.run", folder, place))
            figures = [f"{first * 1e3:.1f} ms", f"{last * 1e3:.1f} ms", f"{early:.0f} MB", f"{late:.0f} MB"]
            lines.append([name, *figures, f"{written / 1024:.1f} KiB", f"{opening:.2f} s", f"{undoing:.2f} s"])
    header = [f"First {SPAN}", f"Last {SPAN}", f"Peak at {COUNT // 4:,}", f"At {COUNT:,}", "Written each"]
    table(["Profile", *header, "Reopening", "Undo"], lines)

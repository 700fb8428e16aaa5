"""The commands as whole processes, beside the least that a script for the same job would have to do."""

import compileall
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import bitfinch
from benchmarks.paths.material import Material
from benchmarks.paths.rows import Row, Trial
from benchmarks.paths.storing import CSV_ROWS, WIDTHS, onnx_file

# A child's peak counts its parent's at the time of the fork, so a small process stands in between.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
FIT = """import sys, pandas, sklearn.neural_network
x = pandas.read_csv(sys.argv[1]); y = x.pop("kind")
sklearn.neural_network.MLPClassifier((128,), max_iter=3).fit((x - x.mean()) / x.std(), y)"""


@cache
def _compile() -> None:
    compileall.compile_dir(Path(bitfinch.__file__).parents[1], quiet=1)  # as pip does on installing


def _python(*words: object) -> bytes:
    return subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True).stdout


def command(words: list[object], peer: str, *script: object, before: Callable[[], object] | None = None) -> Trial:
    _compile()
    words = ["-m", "bitfinch_cli", *words]

    def peak() -> float:
        if before:
            before()
        return int(_python("-c", PEAK, sys.executable, *words)) * 1024 / 1e6

    return Trial(partial(_python, *words), {peer: partial(_python, "-c", *script)}, before, peak)


def rows(material: Material) -> Iterator[Row]:
    output, one_thread = material.folder / "output", ["--threads", 1]

    def on_table(name: str, *more: object) -> Callable[[int], Trial]:
        def trial(count: int) -> Trial:
            words = [name, material.table_file(), material.csv(count), *more, *one_thread]
            script = "import sys, pandas; pandas.read_csv(sys.argv[1])", material.csv(count)
            before = partial(output.unlink, missing_ok=True)
            return command(words, "Limit: pandas only reads the file", *script, before=before)

        return trial

    def train(count: int) -> Trial:
        words = ["train", material.csv(count), "-o", output, "--hidden", 128, "--epochs", 3, *one_thread]
        return command(words, "pandas and scikit-learn's MLP", FIT, material.csv(count))

    def on_model(name: str, package: str, suffix: str = "") -> Callable[[int], Trial]:
        def trial(hidden: int) -> Trial:
            source = onnx_file(material, hidden) if name == "import" else material.digit_file(hidden)
            words = [name, source, *(["-o", output.with_suffix(suffix)] if suffix else [])]
            return command(words, f"Limit: `import {package}`", f"import {package}")

        return trial

    yield Row("`bitfinch predict`", "rows", CSV_ROWS, on_table("predict"))
    yield Row("`bitfinch eval`", "rows", CSV_ROWS, on_table("eval"))
    yield Row("`bitfinch train`, 3 epochs", "rows", CSV_ROWS, train)
    yield Row("`bitfinch finetune`", "rows", (10, 100, 1000), on_table("finetune", "-o", output))
    yield Row("`bitfinch learn`", "rows", (2, 20, 200), on_table("learn", "--all", "--profile", output))
    yield Row("`bitfinch info`", "neurons", WIDTHS, on_model("info", "numpy"))
    yield Row("`bitfinch import`", "neurons", WIDTHS, on_model("import", "onnx", ".finch"))
    yield Row("`bitfinch export` to ONNX", "neurons", WIDTHS, on_model("export", "onnx", ".onnx"))
    yield Row("`bitfinch export` to C", "neurons", WIDTHS, on_model("export", "numpy", ".h"))

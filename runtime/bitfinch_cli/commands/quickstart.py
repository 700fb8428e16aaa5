import os
import tempfile
import time
from argparse import ArgumentParser, Namespace
from importlib.resources import files

import numpy as np

import bitfinch
from bitfinch.kernels.arrays import Array
from bitfinch.kernels.native import backend_name
from bitfinch_cli import options
from bitfinch_cli.output import size_text
from bitfinch_cli.timing import time_call

TRAINING_ROWS, CORRECTIONS = 1300, 100
SLANT = 0.4  # pixels to the right for each pixel up


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="FILE", help="keep the model in this file")
    options.add_seed(parser)
    options.add_threads(parser)


def run(arguments: Namespace) -> None:
    with files("bitfinch_cli").joinpath("digits/digits.npz").open("rb") as file, np.load(file) as digits:
        order = np.random.default_rng(0).permutation(len(digits["y"]))
        (x, x_test), (y, y_test) = (np.split(digits[name][order], [TRAINING_ROWS]) for name in "xy")
    print(f"{len(order):,} handwritten digits of 8 x 8 pixels (UCI; E. Alpaydin and C. Kaynak, CC BY 4.0)\n")

    started = time.perf_counter()
    trained = bitfinch.train(x, y, seed=arguments.seed, threads=arguments.threads, validation=0, progress=False)
    widths = "-".join(map(str, trained.widths))
    print(f"1. Trained a {widths} 1-bit net on {len(x):,} of them in {time.perf_counter() - started:.2f} s")

    with tempfile.TemporaryDirectory() as folder:
        path = arguments.output or os.path.join(folder, "digits.finch")
        trained.save(path)
        model, size = bitfinch.load(path, arguments.threads), os.path.getsize(path)
    needed = len(model.replace(learning=None).to_bytes())
    print(f"2. Saved and reloaded it: {size_text(size)}, of which inference needs {size_text(needed)}")

    row = x_test[:1]
    print(f"3. One prediction takes {time_call(lambda: model.predict(row), 0.2)[1] * 1e6:.1f} us ({backend_name()})")

    started = time.perf_counter()
    tuned = bitfinch.finetune(model, slanted(x[:CORRECTIONS]), y[:CORRECTIONS], arguments.seed)
    print(f"4. Fine-tuned it on {CORRECTIONS} digits in a slanted hand in {time.perf_counter() - started:.2f} s\n")

    print(f"{f'Accuracy on {len(x_test)} unseen digits':32}before   after")
    for name, images in (("upright", x_test), ("slanted (the same, sheared)", slanted(x_test))):
        before, after = ((one.predict(images) == y_test).mean() for one in (model, tuned))
        print(f"  {name:30}{before:6.1%}  {after:6.1%}")


def slanted(images: Array) -> Array:
    height, width = images.shape[1:]
    shift = SLANT * ((height - 1) / 2 - np.arange(height))
    distance = np.arange(width)[None, None, :] - np.arange(width)[None, :, None] - shift[:, None, None]
    return np.asarray(np.einsum("nys,yst->nyt", images, np.maximum(0, 1 - abs(distance))).round(), np.uint8)

"""A table or a numpy file with bytes changed gets answers or one line of error, and never a traceback."""

import io
import random
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given

from bitfinch_cli.main import main
from tests.fuzzing.mutation import SEEDS

PIECES = [
    *(bytes([byte]) for byte in b"\0\t\n\r \"',.-/:;e09\x81\xe9\xff"),
    b"1e999",
    b"NA",
    b"1,234",
    b"3/4/2026",
    b"",
]
TABLE = "key,day,amount,place,label\n" + "".join(
    f'k{n},2026-01-{1 + n * 7 % 28:02} 10:{n + 10},{n * 37 % 11 / 4},"{"abc"[n % 3]}, x",{"uv"[n * 37 % 11 > 5]}\n'
    for n in range(24)
)
TRAIN = ["--epochs", "1", "--hidden", "8", "--validation", "0"]


def originals():
    np.savez(arrays := io.BytesIO(), x=np.arange(8.0).reshape(4, 2), y=[0, 1, 0, 1])
    np.save(array := io.BytesIO(), np.arange(8.0).reshape(4, 2))
    return {"d.csv": TABLE.encode(), "d.npz": arrays.getvalue(), "d.npy": array.getvalue()}


def status_of(*words):
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        return main(list(map(str, words)))


def train_and_answer(name, seed):
    chance, content = random.Random(seed), bytearray(originals()[name])
    for _ in range(chance.randint(1, 6)):
        place, piece = chance.randrange(len(content)), chance.choice(PIECES)
        content[place : place + (chance.randrange(4) if name == "d.csv" else len(piece))] = piece
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, name)).write_bytes(content)
        model, label = Path(folder, "m"), ["--label", "a"] if name == "d.npy" else []
        if status_of("train", path, "-o", model, *label, *TRAIN) == 0:
            assert status_of("predict", model, path) in (0, 1)  # rows without a label have not been checked
            assert status_of("eval", model, path, *label) == 0


@pytest.mark.native
@pytest.mark.parametrize("name", originals())
@given(SEEDS)
def test_a_file_that_trains_a_model_is_read_by_it(name, seed):
    train_and_answer(name, seed)

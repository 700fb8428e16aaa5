"""Each limit of docs/data-files.md, at it and past it, in a process whose memory and time are capped."""

import gzip
import os
import resource
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import bitfinch
from tests.support import blobs

pytestmark = pytest.mark.native
ROWS, COLUMNS, CLASSES, BYTES = 20_000_000, 262_144, 4096, 4 << 30
QUICKLY = "-o m --hidden 8 --epochs 1 --validation 0"
COUNT_ROWS = """
import sys
from argparse import ArgumentParser
from bitfinch_cli import options
from bitfinch_cli.reading.data import read_data
options.add_data(parser := ArgumentParser())
print(read_data(parser.parse_args(sys.argv[1:]), None, False, "train").x.shape[0])
"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def capped(words, megabytes=512, status=0, program=("-m", "bitfinch_cli")):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20, megabytes << 20))

    command = [sys.executable, *program, *words.split(), *(["--threads", "1"] if program[0] == "-m" else [])]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    result = subprocess.run(command, capture_output=True, text=True, timeout=90, preexec_fn=cap, env=environment)
    assert result.returncode == status, result.stderr
    assert not status or (result.stderr.count("\n") == 1 and not Path("m").exists())
    return result.stderr if status else result.stdout


def zeros(path, shape, dtype):
    """An .npy file that takes no room on disk."""
    np.lib.format.open_memmap(path, "w+", dtype, shape)


def packed(path, first, repeated, times):
    """A gzip file may be a row of members, so a huge one is quickly made."""
    Path(path).write_bytes(gzip.compress(first) + gzip.compress(repeated) * times)


def test_rows():
    zeros("at.npy", (ROWS, 1), np.uint8)
    assert int(capped("at.npy", program=("-c", COUNT_ROWS))) == ROWS
    zeros("past.npy", (ROWS + 1, 1), np.uint8)
    assert "over 20,000,000 rows" in capped("train past.npy --label a -o m", status=1)
    packed("past.gz", b"a\n", b"1\n" * 100_000, 2000)
    assert "over 20,000,000 rows" in capped("train past.gz --label a -o m", status=1)


def test_columns(rng):
    def write(width):
        rows = [",".join(map(str, [*rng.integers(0, 9, width).tolist(), row % 2])) for row in range(4)]
        Path("d.csv").write_text("\n".join(rows))

    write(COLUMNS + 100)
    assert "262,144 at most" in capped(f"train d.csv {QUICKLY}", status=1)
    np.save("d.npy", np.zeros((2, COLUMNS + 1), np.uint8))
    assert "1 to 262,144" in capped(f"train d.npy --label a {QUICKLY}", status=1)
    write(COLUMNS)
    assert "-8-2" in capped(f"train d.csv {QUICKLY} --input-bits 1", 1024)


def test_classes():
    def write(classes):
        Path("d.csv").write_text("a,label\n" + "".join(f"{n % 99},k{n % classes}\n" for n in range(2 * classes)))

    write(CLASSES + 1)
    assert "4,096 at most" in capped(f"train d.csv {QUICKLY}", status=1)
    write(CLASSES)
    assert "-8-4096" in capped(f"train d.csv {QUICKLY} --method anneal --seconds 0.2")


def test_file_size(cli, monkeypatch):
    with open("past.csv", "w") as file:
        file.write("a,label\n" + "1,a\n2,b\n" * 5000)
        file.truncate(BYTES + 1)
    zeros("past.npy", (BYTES // 4096 + 1, 4096), np.uint8)
    for name in ("past.csv", "past.npy"):
        assert "the most that is read at once" in capped(f"train {name} --label a -o m", status=1)
    monkeypatch.setattr("os.sysconf", lambda name: 256)  # a machine of 64 KiB
    Path("d.csv").write_text(text := "abc,lbl\n" + "1,a\n2,b\n" * 4095)
    cli("train", "d.csv", *QUICKLY.split())
    Path("d.csv").write_text(text + "\n")
    assert "on this machine" in cli("train", "d.csv", *QUICKLY.split(), status=1).err


def test_a_file_that_expands_hugely_is_refused():
    packed("same.gz", b"a,label\n1,a\n2,b\n", b"1" * 10**6 + b",a\n", 10_000)
    assert "expands over 500 times" in capped("train same.gz -o m", status=1)
    packed("line.gz", b"", b"1" * 10**7, 1000)
    assert "longer than 16,777,216 characters" in capped("train line.gz -o m", status=1)
    with zipfile.ZipFile("d.npz", "w") as archive, archive.open("x.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)})
    assert "the most that is read at once" in capped("train d.npz --label a -o m", status=1)


def test_predict_takes_files_that_are_larger_than_its_memory():
    x, y = blobs(60, 1000, 2)
    bitfinch.train(x, y, (8,), 1, epochs=1, validation=0, progress=False).save("wide")
    zeros("d.npy", (40_000, 1000), np.float64)
    assert capped("predict wide d.npy", 256).count("\n") == 40_001
    bitfinch.train({"a": x[:, 0], "b": x[:, 1]}, y, (8,), epochs=1, validation=0, progress=False).save("named")
    packed("d.gz", b"a,b,note\n", (b"1.5,2.5," + b"x" * 1000 + b"\n") * 1000, 300)
    assert capped("predict named d.gz", 256).count("\n") == 300_001

"""A 32-bit numpy refuses 64-bit indices, which no test on x86-64 would show."""

import json
from pathlib import Path

import numpy as np

from tests.codec.reference import clouds
from tests.platforms.building import run

THERE = """
import contextlib, io, json, sys
from bitfinch_cli.main import main
outputs = []
for command in sys.argv[1:]:
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert main(command.split()) == 0, command
    outputs.append(out.getvalue())
print(json.dumps(outputs))
"""
BRIEFLY = "--hidden 16 --epochs 2"
MAKING = [
    f"train table.csv -o table.finch {BRIEFLY}",
    f"train table.csv -o value.finch --task regression --target Flow {BRIEFLY}",
    f"train series.csv -o series.finch --window 16 {BRIEFLY}",
    "codec fit images.npy -o c.codec --sweeps 1 --fragment 4",
]
USING = [
    "predict table.finch table.csv",
    "eval table.finch table.csv",
    "predict value.finch table.csv --with-rows",
    "predict series.finch series.csv",
]


def test_what_a_32_bit_pi_makes_of_users_files_works_alike_here(emulated, cli, capsys, rng, tmp_path):
    notes = ["dry", "wet floor", '"noisy; hot"']
    rows = [
        f"{i};{1 + i % 28:02}/03/2026;{flow:.2f};{notes[i % 3] if i % 7 else 'NA'};{'high' if flow > 50 else 'Löw'}"
        for i, flow in enumerate(rng.uniform(0, 100, 60))
    ]
    Path("table.csv").write_text("\n".join(["Log", "", "No;Day;Flow;Note;State", *rows]).replace(".", ","), "cp1252")
    samples = [f"2026-03-02T10:00:{i / 20:06.3f},{np.sin(i * (1 + i // 200)):.3f},{'ab'[i // 200]}" for i in range(400)]
    Path("series.csv").write_text("\n".join(["time,x,label", *samples]))
    np.save("images.npy", clouds(20, 8, 8))
    python, copy = emulated("armhf", "cortex-a7")
    there = json.loads(run([*python, "-c", THERE, *MAKING, *USING], cwd=tmp_path, PYTHONPATH=copy))
    capsys.readouterr()  # what building the kernel printed
    assert there[len(MAKING) :] == [cli(*command.split()).out for command in USING]
    assert json.loads(cli("codec", "eval", "c.codec", "images.npy", "--json").out)["psnr"] > 18

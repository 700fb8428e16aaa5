"""Real MPI jobs, on this machine."""

import subprocess
import sys

import numpy as np
import pytest

import bitfinch
from benchmarks.evolving import mpirun
from tests.platforms.building import need_program
from tests.support import ROOT, blobs, need_module
from tests.training.fitnesses import INPUTS, share_right

pytestmark = pytest.mark.native

EVOLVING = """
import os, signal, sys, time, bitfinch
from mpi4py import MPI
from tests.training.fitnesses import INPUTS, share_right
folder, rank, calls = sys.argv[1], MPI.COMM_WORLD.rank, 0
def fitness(model, seed):
    global calls
    calls += 1
    {fault}
    return share_right(model, seed)
try:
    model = bitfinch.evolve(fitness, INPUTS, 2, generations=20, workers=12, cluster=True, {settings})
except bitfinch.BitfinchError as error:
    open(f"{{folder}}/{{rank}}.error", "w").write(str(error))
else:
    model.save(f"{{folder}}/{{rank}}.finch")
    open(f"{{folder}}/{{rank}}.calls", "w").write(str(calls))
"""


def job(ranks, *arguments):
    need_program("mpirun")
    need_module("mpi4py")
    command = [*mpirun(ranks), sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT, timeout=200)


def evolving(ranks, folder, fault="pass", settings="checkpoint=folder + '/checkpoint'"):
    return job(ranks, "-c", EVOLVING.format(fault=fault, settings=settings), folder)


def contents(folder, ending):
    return [path.read_bytes() for path in folder.glob(f"*.{ending}")]


@pytest.fixture(scope="module")
def alone():
    """The model from one process without MPI, and how often it called the fitness."""
    calls = []

    def fitness(model, seed):
        calls.append(seed)
        return share_right(model, seed)

    return bitfinch.evolve(fitness, INPUTS, 2, generations=20, workers=12, progress=False).to_bytes(), len(calls)


@pytest.mark.parametrize("ranks", [1, 2, 16])
def test_any_number_of_ranks_share_the_work_and_all_get_the_same_model(ranks, alone, tmp_path):
    result = evolving(ranks, tmp_path)
    assert result.returncode == 0 and result.stderr.count("done") == 1, result.stderr
    calls = list(map(int, contents(tmp_path, "calls")))
    assert (contents(tmp_path, "finch"), sum(calls)) == ([alone[0]] * ranks, alone[1])
    assert max(calls) == alone[1] // min(ranks, 12)


def test_one_ranks_failure_reaches_all_and_the_job_resumes_on_other_ranks(alone, tmp_path):
    evolving(3, tmp_path, fault="if rank == 1 and calls == 100: return float('nan')")
    message = b"on rank 1, the fitness returned nan, but must return one finite number"
    assert contents(tmp_path, "error") == [message] * 3
    evolving(2, tmp_path)
    assert contents(tmp_path, "finch") == [alone[0]] * 2
    assert sum(map(int, contents(tmp_path, "calls"))) < 0.7 * alone[1]


def test_a_killed_job_resumes(alone, tmp_path):
    fault = "time.sleep(1.1 * (calls == 100)); rank == 1 and calls == 150 and os.kill(os.getpid(), signal.SIGKILL)"
    assert evolving(2, tmp_path, fault).returncode and not contents(tmp_path, "finch")
    evolving(2, tmp_path)
    assert contents(tmp_path, "finch") == [alone[0]] * 2
    assert sum(map(int, contents(tmp_path, "calls"))) < 0.8 * alone[1]


def test_a_rank_that_leaves_ends_the_job(tmp_path):
    assert evolving(2, tmp_path, fault="if rank == 1 and calls == 50: raise KeyboardInterrupt").returncode


def test_ranks_whose_clocks_differ_stop_together(tmp_path):
    code = EVOLVING.format(fault="pass", settings="seconds=0.3 + rank").replace("generations=20, ", "")
    job(2, "-c", code, tmp_path)
    first, second = contents(tmp_path, "finch")
    assert first == second


def test_ranks_with_different_settings_are_refused(tmp_path):
    evolving(2, tmp_path, settings="seed=rank")
    assert contents(tmp_path, "error") == [b"on rank 1, the data or the settings differ from those on rank 0"] * 2


TRAIN = "-m bitfinch_cli train {0}/data.npz -o {0}/{1}.finch --hidden 70,9 --epochs 6"


@pytest.mark.parametrize(("method", "ranks", "rows"), [("nes", 3, 1200), ("nes", 2, 300), ("nes-plain", 3, 1200)])
def test_the_command_trains_the_same_file_on_a_cluster(method, ranks, rows, cli, tmp_path):
    np.savez(tmp_path / "data.npz", **dict(zip("xy", blobs(rows, 8, 3, spread=1.5), strict=True)))
    result = job(ranks, *TRAIN.format(tmp_path, "many").split(), "--method", method, "--cluster")
    assert result.returncode == 0 and result.stdout.count("Saved") == 1 == result.stderr.count("done"), result.stderr
    cli(*TRAIN.format(tmp_path, "one").split()[2:], "--method", method)
    assert (tmp_path / "many.finch").read_bytes() == (tmp_path / "one.finch").read_bytes()


SHARDS = """
import sys, bitfinch
from mpi4py import MPI
from bitfinch.kernels.search import Population
from tests.support import blobs
rank, sizes, evaluate = MPI.COMM_WORLD.rank, [], Population.evaluate
Population.evaluate = lambda self, bits, *rest: (sizes.append(len(bits)), evaluate(self, bits, *rest))[1]
model = bitfinch.train(*blobs(512, 8, 3, spread=1.5), seconds=0.3 + rank, cluster=True)
model.save(f"{sys.argv[1]}/{rank}.finch")
open(f"{sys.argv[1]}/{rank}.rows", "w").write(str(max(sizes)))
"""


def test_per_neuron_nes_shards_the_rows_and_keeps_one_clock(tmp_path):
    result = job(2, "-c", SHARDS, tmp_path)
    assert contents(tmp_path, "rows") == [b"128"] * 2, result.stderr
    assert len(set(contents(tmp_path, "finch"))) == 1


@pytest.mark.parametrize(("words", "message"), [("--method anneal", "run on a cluster"), ("--seed -1", "seed must")])
def test_the_command_names_an_error_once(words, message, tmp_path):
    np.savez(tmp_path / "data.npz", **dict(zip("xy", blobs(60, 8, 3), strict=True)))
    result = job(2, *TRAIN.format(tmp_path, "m").split(), *words.split(), "--cluster")
    assert result.returncode == 1 and result.stderr.count(message) == 1 and "Traceback" not in result.stderr

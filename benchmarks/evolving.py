"""`evolve` on gymnasium's CartPole-v1: what it learns in the example's time, and what a second MPI rank gains."""

import hashlib
import json
import subprocess
import sys
from statistics import median

import bitfinch
from benchmarks.measuring import ROOT, SEEDS, table

SECONDS, GENERATIONS, SOLVED = 10, 100, 475


def mpirun(ranks: int) -> list[str]:
    """The start of a command for a job on this machine alone."""
    loopback = ["--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"]
    return ["mpirun", "-n", str(ranks), "--oversubscribe", "--allow-run-as-root", *loopback]


def _learning(seed: int) -> list[object]:
    from examples import cartpole

    reports: list[bitfinch.EvolutionProgress] = []
    policy = bitfinch.evolve(cartpole.reward, cartpole.INPUTS, 2, SECONDS, seed=seed, progress=reports.append)
    first = next((f"{one.seconds:.1f} s" for one in reports if cartpole.fresh_reward(one.model) >= SOLVED), "never")
    return [seed, f"{cartpole.fresh_reward(policy):.1f}", f"{reports[-1].seconds:.1f} s", first]


def on_each_rank(seed: int) -> None:
    from mpi4py import MPI

    from examples import cartpole

    reports: list[bitfinch.EvolutionProgress] = []
    MPI.COMM_WORLD.Barrier()
    policy = bitfinch.evolve(
        cartpole.reward, cartpole.INPUTS, 2, generations=GENERATIONS, seed=seed, cluster=True, progress=reports.append
    )
    if MPI.COMM_WORLD.rank == 0:
        print(json.dumps([reports[-1].seconds, hashlib.sha256(policy.to_bytes()).hexdigest()]))


def _job(ranks: int, seed: int) -> tuple[float, str]:
    command = [
        *mpirun(ranks),
        sys.executable,
        "-c",
        f"from benchmarks.evolving import on_each_rank; on_each_rank({seed})",
    ]
    seconds, digest = json.loads(subprocess.run(command, capture_output=True, cwd=ROOT, check=True).stdout)
    return seconds, digest


def main() -> None:
    header = ["Seed", "Mean reward on 100 fresh episodes", "Time", f"First reached {SOLVED} after"]
    table(header, [_learning(seed) for seed in range(5)])
    runs = {ranks: list(zip(*[_job(ranks, seed) for seed in SEEDS], strict=True)) for ranks in (1, 2, 16)}
    (alone, expected), rows = runs[1], []
    for ranks, (seconds, digests) in runs.items():
        gain = median(one / many for one, many in zip(alone, seconds, strict=True))
        rows.append([ranks, f"{median(seconds):.1f} s", f"{gain:.2f}x", "yes" if digests == expected else "no"])
    table(["Ranks", f"Time for {GENERATIONS} generations", "Against one rank", "The same model"], rows)

import os
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from bitfinch.kernels.arrays import pack_bits
from bitfinch.kernels.encoding import already_encoded
from bitfinch.kernels.network import Network


def job(threads, rows=400):
    """Large enough to be shared out."""
    rng = np.random.default_rng(0)
    weights, bits = pack_bits(rng.random((256, 1024)) < 0.5), pack_bits(rng.random((rows, 1024)) < 0.5)
    network = Network(already_encoded(1024), [weights], [], np.ones(1), np.zeros(1), threads)
    return lambda: network.scores(bits)


def test_several_python_threads_share_the_pool():
    expected, shared = job(1)(), job(4)
    with ThreadPoolExecutor(5) as callers:
        assert all(callers.map(lambda _: np.array_equal(shared(), expected), range(40)))


@pytest.mark.native
def test_a_forked_child_gets_workers_of_its_own():
    expected, shared = job(1)(), job(3)
    shared()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if child == 0:
        os._exit(0 if np.array_equal(shared(), expected) and len(os.listdir("/proc/self/task")) == 3 else 1)
    assert os.waitpid(child, 0)[1] == 0
    assert np.array_equal(shared(), expected)


@pytest.mark.native
def test_python_runs_while_the_kernel_does():

    run, ticks, stop = job(1, 20_000), [], threading.Event()

    def tick():
        while not stop.wait(0.0001):
            ticks.append(None)

    interval, ticker = sys.getswitchinterval(), threading.Thread(target=tick)
    sys.setswitchinterval(1000)  # so the other thread runs only when this one lets go
    try:
        ticker.start()
        before = len(ticks)
        for _ in range(200):
            if len(ticks) == before:
                run()
        during = len(ticks) - before
    finally:
        stop.set()
        sys.setswitchinterval(interval)
        ticker.join()
    assert during > 0


@pytest.mark.native
def test_idle_workers_sleep():
    job(4)()
    time.sleep(0.3)
    before = time.process_time()
    time.sleep(0.3)
    assert time.process_time() - before < 0.1

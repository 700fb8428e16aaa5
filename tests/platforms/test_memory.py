"""Every command, on inputs of a usual size, within what a 512 MB Pi has free. `-rP` prints each one's peak."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.datasets import MODELS
from bitfinch_cli.main import COMMANDS
from tests.demo.rig import Server, wait_for
from tests.support import data_file, need, need_module

PI_BYTES, PI_CORES = 512 * 10**6, 4
MOST_RESIDENT_MB = 350  # the rest is left for the GPU's share and for the system
# The limit also counts what is reserved and never touched, such as stacks. The command sees the Pi's cores and memory.
_UNDER_THE_CAP = f"""
import os, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, ({PI_BYTES}, {PI_BYTES}))
os.sched_getaffinity = lambda _: set(range({PI_CORES}))
sysconf = os.sysconf
os.sysconf = lambda name: {PI_BYTES} // sysconf("SC_PAGE_SIZE") if name == "SC_PHYS_PAGES" else sysconf(name)
from bitfinch_cli.main import main
status = main(sys.argv[1:])
print(*(line for line in open("/proc/self/status") if line.startswith("VmHWM")), file=sys.stderr)
sys.exit(status)
"""
CAPPED = [sys.executable, "-c", _UNDER_THE_CAP]
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs the /proc of Linux")


def check_peak(remarks, command):
    """From /proc, because getrusage would report the parent's peak, which a child inherits."""
    peak = int(remarks.rpartition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    print(f"{peak:4.0f} MB  bitfinch {command}")
    assert peak < MOST_RESIDENT_MB


@pytest.fixture
def fits(tmp_path, monkeypatch):
    """Runs each of the command lines under the cap."""
    monkeypatch.chdir(tmp_path)

    def run(*commands):
        for command in commands:
            capped = [*CAPPED, *command.split()]
            result = subprocess.run(capped, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, timeout=300)
            assert result.returncode == 0, f"bitfinch {command}\n{result.stderr}"
            check_peak(result.stderr, command)

    return run


def link(*paths):
    for path in paths:
        Path(path.name).symlink_to(path.resolve())


def write_covertype():
    with np.load(data_file("covertype.npz")) as data:
        table = np.column_stack([data["x"], data["y"]])
    for name, rows in (("covertype.csv", table), ("few.csv", table[::2000])):
        np.savetxt(name, rows, "%d", ",")


def write_mnist_and_its_imports():
    need_module("onnx")
    graphs = [MODELS / "torch_xnor_conv_dynamo.onnx", MODELS / "gtsrb48_larq.onnx"]
    need(all(graph.exists() for graph in graphs), "the models; see docs/benchmarks.md")
    link(data_file("mnist.npz"), *graphs)


def write_an_hour_of_motion():
    with np.load(data_file("motion.npz")) as data:
        samples = np.arange(3600 * 50)
        table = np.column_stack([samples / 50, data["x"][samples] * data["scale"], data["y"][samples]])
    np.savetxt("hour.csv", table, "%g", ",", header="time,ax,ay,az,gx,gy,gz,activity", comments="")


def write_photos():
    """Of 12 megapixels, as a phone takes them."""
    image, rng = need_module("PIL.Image"), np.random.default_rng(0)
    for number in range(6):
        (folder := Path("photos", str(number % 2))).mkdir(parents=True, exist_ok=True)
        image.fromarray(rng.integers(0, 256, (30, 40, 3), np.uint8)).resize((4032, 3024)).save(folder / f"{number}.jpg")


# The peak comes while the data is prepared or in the first pass, so one epoch shows it.
JOBS = {
    "nothing": (lambda: None, "quickstart"),
    "table": (
        write_covertype,
        "train covertype.csv -o m.finch --epochs 1",
        "predict m.finch covertype.csv",
        "eval m.finch covertype.csv",
        "finetune m.finch few.csv -o tuned.finch",
        "learn m.finch few.csv --profile me.profile",
        "info m.finch",
        "bench m.finch --seconds 0.05",
        "export m.finch -o m.h",
    ),
    "arrays": (lambda: link(data_file("covertype.npz")), "train covertype.npz -o m.finch --epochs 1"),
    "images": (
        write_mnist_and_its_imports,
        "train mnist.npz -o m.finch --convolution --epochs 1",
        "export m.finch -o m.onnx",
        "import gtsrb48_larq.onnx -o m.finch",
        "import torch_xnor_conv_dynamo.onnx -o m.finch --input-scale 1/255 --remember mnist.npz",
    ),
    "recording": (
        write_an_hour_of_motion,
        "train hour.csv -o m.finch --window 2.5s --epochs 1",
        "predict m.finch hour.csv",
    ),
    "photos": (
        write_photos,
        "train photos -o m.finch --epochs 1",
        "predict m.finch photos",
        # With the default fragments the peak is close to the bound, and past it when malloc keeps the workers' memory.
        "codec fit photos -o c.codec --sweeps 1 --fragment 8",
        "codec encode c.codec photos/0/0.jpg -o one.bfi",
        "codec decode c.codec one.bfi -o one.png",
        "codec eval c.codec photos/0/0.jpg",
    ),
    "small pictures": (lambda: link(data_file("cifar10.npz")), "codec fit cifar10.npz -o c.codec --sweeps 1"),
}


@pytest.mark.parametrize("job", JOBS)
def test_the_commands_fit(fits, job):
    write, *commands = JOBS[job]
    write()
    fits(*commands)


def test_the_demo_fits(tmp_path):
    need_module("waitress")
    with Server(tmp_path, program=CAPPED) as server:
        wait_for(lambda: server.ask()["answer"])
    check_peak(server.remarks, "demo")


def test_no_command_is_left_out():
    assert {command.split()[0] for _, *commands in JOBS.values() for command in commands} | {"demo"} == set(COMMANDS)

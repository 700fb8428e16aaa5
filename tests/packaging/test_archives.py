import platform
import sys
import tarfile
import zipfile

import bitfinch
from tests.platforms.building import run
from tests.support import need_module

SOURCE_ROOTS = ("runtime", "converters", "android_demo")
KERNEL = "bitfinch/kernels/_native.abi3.so"


def committed(repository):
    return set(run(["git", "ls-files"], cwd=repository).splitlines())


def test_the_sdist_holds_the_whole_project_and_nothing_built(sdist, repository):
    with tarfile.open(sdist) as archive:
        names = {member.name.partition("/")[2] for member in archive if member.isfile()}
    own = {name for name in names if ".egg-info/" not in name} - {"PKG-INFO", "setup.cfg"}
    assert own == {name for name in committed(repository) if not name.startswith(".")}


def test_the_wheel_holds_the_packages_with_their_data_the_kernel_and_the_licence(wheel, repository):
    parts = (name.partition("/") for name in committed(repository))
    expected = {name for root, _, name in parts if root in SOURCE_ROOTS and "/" in name} | {KERNEL}
    with zipfile.ZipFile(wheel) as archive:
        names = {member.filename for member in archive.infolist() if not member.is_dir()}
    assert {name for name in names if ".dist-info/" not in name} == expected
    assert f"bitfinch-{bitfinch.__version__}.dist-info/licenses/LICENSE" in names


def test_the_wheel_is_tagged_abi3_and_keeps_to_it(wheel):
    need_module("abi3audit")
    assert wheel.name == f"bitfinch-{bitfinch.__version__}-cp311-abi3-linux_{platform.machine()}.whl"
    run([sys.executable, "-m", "abi3audit", "--strict", wheel])


def test_cibuildwheel_accepts_its_settings_and_plans_one_wheel_for_each_processor():
    need_module("cibuildwheel")
    planned = run([sys.executable, "-m", "cibuildwheel", "--platform", "linux", "--print-build-identifiers"]).split()
    assert sorted(planned) == [f"cp311-manylinux_{name}" for name in ("aarch64", "armv7l", "x86_64")]

import os
from pathlib import Path

import pytest

from tests.platforms.building import build_copy, need_program
from tests.support import ROOT, need

SYSROOTS = Path(os.environ.get("BITFINCH_SYSROOTS") or ROOT / ".sysroots")
# 32-bit Raspberry Pi OS is built for ARMv6. Of Debian's ports only armel runs there.
PORTS = {
    "arm64": ("aarch64", "aarch64-linux-gnu", []),
    "armhf": ("arm", "arm-linux-gnueabihf", []),
    "armel": ("arm", "arm-linux-gnueabi", ["-march=armv6+fp", "-mfloat-abi=softfp"]),
}


@pytest.fixture(scope="session")
def emulated(made_once):
    """Gives, for a port and a processor, the command that starts its Python and the folder for PYTHONPATH."""

    def built(port):
        headers = SYSROOTS / port / "usr" / "include"
        flags = [*PORTS[port][2], f"-I{next(headers.glob('python3.*'))}", "-idirafter", headers]
        return made_once(port, lambda folder: build_copy(folder, f"{PORTS[port][1]}-gcc", flags))

    def python(port, processor):
        root, (family, triple, _) = SYSROOTS / port, PORTS[port]
        qemu = need_program(f"qemu-{family}")
        need((root / ".whole").exists(), f"ARM Python: bash tests/platforms/sysroot.sh .sysroots {port}")
        libraries = ":".join(f"{root}/usr/lib/{triple}/{name}" for name in ("blas", "lapack"))
        settings = [f"PYTHONHOME={root}/usr", f"LD_LIBRARY_PATH={libraries}", f"PYTHONPYCACHEPREFIX={root}/cache"]
        options = [word for setting in settings for word in ("-E", setting)] + ["-U", "PYTHONDONTWRITEBYTECODE"]
        return [qemu, "-cpu", processor, "-L", root, *options, root / "usr/bin/python3"], built(port)

    return python

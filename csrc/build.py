"""Describes the extension module to cffi. setup.py and the cross-compiling tests both build from this."""

from pathlib import Path

from cffi import FFI

SOURCES = sorted(Path(__file__).parent.glob("*.c"))
# No -march: back ends enable their own instructions. No fused multiply-add: every machine must round alike.
FLAGS = ["-O3", "-std=gnu11", "-ffp-contract=off", "-fvisibility=hidden", "-pthread", "-Wno-psabi", "-g0"]

ffi = FFI()
header = Path(__file__).with_name("bitfinch.h").read_text()
ffi.cdef("\n".join(line for line in header.splitlines() if not line.startswith("#")))
ffi.set_source(
    "bitfinch.kernels._native",
    '#include "bitfinch.h"',
    sources=[f"csrc/{source.name}" for source in SOURCES],
    depends=[str(path) for path in Path("csrc").rglob("*.h")],
    include_dirs=["csrc"],
    extra_compile_args=FLAGS,
    extra_link_args=["-pthread"],
    libraries=["m"],
    py_limited_api=True,
)

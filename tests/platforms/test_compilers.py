import platform
import sys
import sysconfig
from pathlib import Path

import pytest

from bitfinch.kernels.native import BACKENDS
from tests.platforms.building import BUILD, WARNINGS, build_copy, kernel_tests, need_program, run
from tests.support import need

HEADERS = f"-I{sysconfig.get_path('include')}"
# All of these are in Bionic at API level 24.
ANDROID_CALLS = {
    *(
        "clock_gettime",
        "free",
        "malloc",
        "memcpy",
        "memset",
        "memcmp",
        "bcmp",
        "logf",
        "getauxval",
        "sched_yield",
        "sigfillset",
    ),
    *(f"pthread_{name}" for name in ("atfork", "create", "detach", "once", "sigmask")),
    *(f"pthread_{name}" for name in ("cond_init", "cond_signal", "cond_wait")),
    *(f"pthread_{name}" for name in ("mutex_init", "mutex_lock", "mutex_unlock")),
}
COMPILERS = {
    "gcc": ["gcc"],
    "clang": ["clang"],
    "gcc arm64": ["aarch64-linux-gnu-gcc"],
    "gcc armv6": ["arm-linux-gnueabi-gcc", "-march=armv6+fp", "-mfloat-abi=softfp"],
    "clang arm64": ["clang", "--target=aarch64-linux-gnu"],
    "clang armv7": ["clang", "--target=arm-linux-gnueabihf", "-mfpu=neon"],
}


@pytest.mark.parametrize("name", COMPILERS)
def test_the_kernel_compiles_without_warnings_and_calls_only_what_android_has(name, tmp_path):
    compiler, *flags = COMPILERS[name]
    for flag in flags:
        if flag.startswith("--target="):
            need_program(flag.removeprefix("--target=") + "-gcc")  # for its headers
    objects = [tmp_path / f"{source.stem}.o" for source in BUILD["SOURCES"]]
    for source, target in zip(BUILD["SOURCES"], objects, strict=True):
        run([need_program(compiler), *flags, *BUILD["FLAGS"], *WARNINGS, "-c", source, "-o", target])
    undefined = {line.split()[-1] for line in run([need_program("nm"), "-u", *objects]).splitlines() if " U " in line}
    outside = {symbol for symbol in undefined if not symbol.startswith(("bf_", "_"))}  # _ is the compiler's own
    assert "pthread_create" in outside
    assert outside <= ANDROID_CALLS


@pytest.mark.parametrize(("compiler", "wanted"), [("gcc arm64", "cnt\tv"), ("gcc armv6", "vcnt.8\tq")])
def test_neon_counts_bits_and_multiplies_floats_in_vectors(compiler, wanted):
    program, *flags = COMPILERS[compiler]
    assembly = run([need_program(program), *flags, *BUILD["FLAGS"], "-S", "csrc/neon.c", "-o", "-"])
    vector, scalar = ("fmul\tv", "fmul\ts") if "64" in compiler else ("vmul.f32\tq", "vmul.f32\ts")
    assert wanted in assembly
    assert assembly.count(vector) > 2 * assembly.count(scalar)


@pytest.mark.parametrize(
    ("checks", "library", "also"),
    [("address,undefined", "libasan.so", ["tests/fuzzing"]), ("thread", "libtsan.so", [])],
)
def test_the_kernel_is_clean_under_sanitizers(checks, library, also, tmp_path):
    runtime = run([need_program("gcc"), f"-print-file-name={library}"]).strip()
    need(Path(runtime).is_absolute() and platform.machine() == "x86_64", f"gcc's {library} on x86-64")
    flags = [HEADERS, "-O1", "-g1", f"-fsanitize={checks}", "-fno-sanitize-recover=all"]
    copy = build_copy(tmp_path / "copy", "gcc", flags)
    settings = {"LD_PRELOAD": runtime, "ASAN_OPTIONS": "detect_leaks=0", "TSAN_OPTIONS": "halt_on_error=1"}
    assert kernel_tests([sys.executable], copy, 12, also, PYTHONMALLOC="malloc", **settings) == list(BACKENDS)

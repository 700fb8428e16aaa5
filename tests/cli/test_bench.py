import json
import os
import platform

import numpy as np
import pytest

import bitfinch
from bitfinch.kernels import native
from bitfinch.kernels.native import BACKENDS
from bitfinch.kernels.network import Network
from bitfinch.kernels.program import Program
from bitfinch_cli import processor

FASTEST, QUICK = next(iter(BACKENDS)), ("--seconds", 0.02)


@pytest.fixture(autouse=True)
def no_forced_backend(monkeypatch):
    monkeypatch.delenv("BITFINCH_ISA", raising=False)


@pytest.fixture
def two_backends(monkeypatch):
    """So that there is one to fall back on, on any machine."""
    monkeypatch.setitem(BACKENDS, "spare", BACKENDS["portable"])


def spoil(monkeypatch, runner, damage, backends=(FASTEST,)):
    """Makes a C entry point go wrong, after its work."""
    real = runner.entry

    def faulty(struct, x, kind, rows, scores, best):
        status = real(struct, x, kind, rows, scores, best)
        if native.backend_name() in backends:
            damage(struct, kind, scores, best)
        return status

    monkeypatch.setattr(runner, "entry", staticmethod(faulty))


def last_score(struct, kind, scores, best):
    if scores:
        scores[len(scores) - 1] = np.nextafter(np.float32(scores[len(scores) - 1]), np.float32(np.inf))


def last_label(struct, kind, scores, best):
    if best:
        best[len(best) - 1] ^= 1


def only_floats(struct, kind, scores, best):
    if kind == native.lib.BF_FLOATS:
        last_score(struct, kind, scores, best)


def only_threads(struct, kind, scores, best):
    if struct.threads > 1:
        last_score(struct, kind, scores, best)


def test_without_a_model_it_checks_every_back_end_and_times_the_standard_net(cli):
    facts = json.loads(cli("bench", "--json", "--threads", 1, *QUICK).out)
    assert facts["widths"] == [784, 1024, 1024, 1024, 10]
    assert (facts["checked"], facts["isa"], facts["threads"]) == (list(BACKENDS), FASTEST, 1)
    assert (facts["input_type"], facts["batch_rows"]) == ("uint8", 1024)
    assert facts["gmac_per_second"] == pytest.approx(facts["rows_per_second"] * 2_910_208 / 1e9)
    assert facts["row_microseconds"] > 0 and facts["processor"]
    assert "BITFINCH_ISA" not in os.environ


@pytest.mark.parametrize("damage", [last_score, last_label, only_floats, only_threads])
def test_a_faulty_back_end_is_an_error_whose_advice_works(cli, monkeypatch, two_backends, damage):
    spoil(monkeypatch, Network, damage)
    result, sound = cli("bench", "--threads", 1, *QUICK, status=1), list(BACKENDS)[1]
    assert f"the {FASTEST} kernel gives wrong answers" in result.err and f"BITFINCH_ISA={sound}`" in result.err
    assert not result.out
    monkeypatch.setenv("BITFINCH_ISA", sound)
    assert f"passed: {sound}\n" in cli("bench", *QUICK).out
    assert os.environ["BITFINCH_ISA"] == sound


def test_the_shortcut_for_one_row_is_checked(cli, monkeypatch):
    monkeypatch.setattr(Network, "row_entry", staticmethod(lambda *_: 0))
    assert "wrong answers" in cli("bench", *QUICK, status=1).err


def test_a_faulty_back_end_is_never_advised(cli, monkeypatch):
    spoil(monkeypatch, Network, last_score, BACKENDS)
    assert "another compiler" in cli("bench", *QUICK, status=1).err
    monkeypatch.setenv("BITFINCH_ISA", "portable")
    assert "Unset BITFINCH_ISA" in cli("bench", *QUICK, status=1).err


def test_the_given_model_is_compared_across_back_ends(cli, monkeypatch, two_backends, digits):
    bitfinch.train(digits.x[:99], digits.y[:99], (16,), activation_bits=8, epochs=1, progress=False).save("m.finch")
    assert "passed" in cli("bench", "m.finch", *QUICK).out
    spoil(monkeypatch, Program, last_score)  # which the check against numpy never calls
    error = cli("bench", "m.finch", *QUICK, status=1).err
    assert f"scores differently on {FASTEST} than" in error and f"BITFINCH_ISA={list(BACKENDS)[1]}`" in error


def test_a_profile_needs_a_model(cli):
    assert "--profile needs the MODEL" in cli("bench", "--profile", "me", status=1).err


def cores(maker, part, count):
    return f"processor\t: 0\nCPU implementer\t: {maker}\nCPU architecture: 8\nCPU part\t: {part}\n\n" * count


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (
            cores("0x41", "0xd08", 4) + "Hardware\t: BCM2835\nModel\t\t: Raspberry Pi 4 Model B Rev 1.4\n",
            "Raspberry Pi 4 Model B Rev 1.4, 4 x Cortex-A72",
        ),
        (cores("0x41", "0xd05", 6) + cores("0x51", "0xd05", 2), "6 x Cortex-A55, 2 x part 0xd05 of maker 0x51"),
        ("model\t\t: 85\nmodel name\t: Some x86 @ 2GHz \n\n" * 2, "Some x86 @ 2GHz"),
        ("Hardware\t: \nRevision\t: 0000\n", platform.machine()),
        (None, platform.machine()),
    ],
)
def test_the_processor_is_named(text, name, tmp_path, monkeypatch):
    monkeypatch.setattr(processor, "CPU_INFO", tmp_path / "cpuinfo")
    if text is not None:
        processor.CPU_INFO.write_text(text)
    assert processor.processor_name() == name

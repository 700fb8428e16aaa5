from pathlib import Path

import pytest

import bitfinch
from tests.cli.forms import FORMS, saved
from tests.support import blobs, need_module

X, Y = blobs(60, 3, 2)
TEXT = "a,b,c\n" + "".join(",".join(f"{value:.2f}" for value in row) + "\n" for row in X)


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    """A graph, and its import that remembers the rows."""
    need_module("onnx")
    import bitfinch_converters

    path = tmp_path_factory.mktemp("graph") / "net.onnx"
    bitfinch_converters.to_onnx(bitfinch.train(X, Y, (16,), 4, epochs=1, validation=0, progress=False), path)
    rows = [[float(cell) for cell in line.split(",")] for line in TEXT.splitlines()[1:]]
    return path, bitfinch.remember(bitfinch_converters.from_onnx(path), rows).to_bytes()


@pytest.mark.parametrize("form", FORMS)
def test_import_remembers_the_same_rows_from_any_form_of_a_table(cli, imported, form):
    cli("import", imported[0], "-o", "m", "--remember", saved(FORMS[form], TEXT))
    assert Path("m").read_bytes() == imported[1]

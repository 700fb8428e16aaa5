import pytest

from bitfinch_cli.main import main
from tests.inputs.test_rows import mixed_table


def table_text(rows, seed):
    x, y = mixed_table(rows, seed)
    cells = zip(x["speed"], x["colour"], x["load"], y, strict=True)
    lines = [f"{speed:.2f},{colour},{load:.2f},{label}\n".replace("nan", "") for speed, colour, load, label in cells]
    return "speed,colour,load,state\n" + "".join(lines)


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    """A folder with train.csv, test.csv and m.finch."""
    folder = tmp_path_factory.mktemp("table")
    (folder / "train.csv").write_text(table_text(900, 0))
    (folder / "test.csv").write_text(table_text(100, 1))
    assert main(["train", str(folder / "train.csv"), "-o", str(folder / "m.finch"), "--epochs", "100"]) == 0
    return folder

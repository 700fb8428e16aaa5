import pytest

import bitfinch
from bitfinch_cli.commands.quickstart import slanted


@pytest.fixture
def path(tmp_path):
    return tmp_path / "me.profile"


@pytest.fixture
def learner(digit_model, path):
    with bitfinch.Learner(digit_model, path) as opened:
        yield opened


@pytest.fixture(scope="session")
def hand(digits):
    """The digits in a slanted hand, which the model often gets wrong."""
    return digits._replace(x=slanted(digits.x), x_test=slanted(digits.x_test))

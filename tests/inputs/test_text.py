"""All text here is synthetic."""

import numpy as np
import pytest

import bitfinch
from bitfinch import BitfinchError, Learner
from bitfinch.inputs.fitting import fit_encoder
from bitfinch.inputs.rows import as_rows
from bitfinch.model.model import from_bytes
from bitfinch_converters import to_c
from examples.bank import transactions
from tests.support import accuracy


def bank(count, seed):
    reference, _, payee, amount, category = zip(*transactions(count, seed), strict=True)
    return {"reference": [f"TX{text}" for text in reference], "payee": payee, "amount": amount}, np.array(category)


@pytest.fixture(scope="module")
def model():
    return bitfinch.train(*bank(200, 0), progress=False)


def test_payees_are_known_in_other_branches_spellings_and_cut_short(model):
    x, y = bank(200, 1)
    assert model.encoder.used.tolist() == [False, True, True]
    assert accuracy(model, x, y) > 0.95
    retyped = x | {"payee": [f"  {text.lower().replace(' ', ' *')}" for text in x["payee"]]}
    assert np.array_equal(from_bytes(model.to_bytes()).scores(retyped), model.scores(x))
    assert (
        accuracy(model, x | {"payee": [" ".join(word[:5] for word in text.split()) for text in x["payee"]]}, y) > 0.85
    )


def test_a_strange_payee_is_unfamiliar(model):
    strange = ["STREAMFLIX SUBSCRIPTION 8812", "ZOOPLUS 4411 MUNICH", "東京電力", "DR K WHITLOCK DENTAL"]
    assert (model.unfamiliarity({"payee": strange, "amount": [-20] * 4}) > 1).all()
    assert np.mean(model.unfamiliarity(bank(300, 1)[0]) > 1) < 0.05


def test_the_file_holds_no_payee(model):
    assert b"freshmart" not in model.to_bytes().lower()


def test_one_correction_teaches_a_new_payee(model, tmp_path):
    with Learner(model, tmp_path / "p") as learner:
        learner.feedback({"payee": "STREAMFLIX SUBSCRIPTION 8812", "amount": -9.99}, "bills")
        assert learner.predict([{"payee": "STREAMFLIX SUBSCRIPTION 1290", "amount": -9.99}])[0] == "bills"
        assert accuracy(learner, *bank(200, 1)) > 0.95
        assert len(learner.predict([{"payee": None, "amount": -5}, {"payee": "\ud800 東京", "amount": 1}])) == 2


def test_categories_and_codes_are_not_free_text(rng):
    x = {
        "colour": rng.choice(["dark red", "green", "blue"], 300),
        "code": [rng.bytes(8).hex() for _ in range(300)],
        "order": [f"ORDER {number}" for number in range(300)],
        "payee": bank(300, 0)[0]["payee"],
    }
    assert list(fit_encoder(as_rows(x), None).texts) == [3]


def test_an_export_that_would_lack_the_preprocessing_is_refused(model, tmp_path):
    with pytest.raises(BitfinchError, match="free text"):
        to_c(model, tmp_path / "m.h")

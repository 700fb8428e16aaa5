import numpy as np
import pytest

import bitfinch
from benchmarks.datasets import IMPORTABLE
from bitfinch.learning.side import for_inference
from bitfinch.model.model import from_bytes
from tests.support import accuracy, python


def shifted(x):
    """Two pixels aside, whichever axis has the channels."""
    return np.ascontiguousarray(np.roll(x, (2, 2), axis=(1, 2) if x.shape[-1] < 4 else (2, 3)))


@pytest.mark.parametrize("name", [name for name in IMPORTABLE if "dynamo" not in name])
@pytest.mark.parametrize("remembered", [False, True])
def test_every_import_learns_from_corrections_and_keeps_what_it_knew(real, name, remembered, tmp_path):
    base, x, _ = real(name)
    y, model = base.predict(x), bitfinch.remember(base, x) if remembered else base
    assert np.array_equal(model.scores(x), base.scores(x))
    assert for_inference(model).to_bytes() == base.to_bytes()
    odd = shifted(x)
    wrong = np.flatnonzero(model.predict(odd) != y)[:8]
    with bitfinch.Learner(model, tmp_path / "p") as learner:
        assert learner.model is model
        mended = 0
        for row in wrong:
            learner.feedback(odd[row], label=y[row])
            mended += learner.predict(odd[row : row + 1])[0] == y[row]
    with bitfinch.Learner(model, tmp_path / "p") as again:
        assert np.array_equal(from_bytes(again.model.to_bytes()).scores(x), learner.model.scores(x))
    assert mended >= max(1, len(wrong) - 1) and accuracy(learner, x, y) > 0.88
    assert np.array_equal(for_inference(learner.model).scores(x), learner.model.scores(x))
    assert getattr(learner.model.learning, "summary", None) is getattr(model.learning, "summary", None)
    tuned = bitfinch.finetune(learner.model, odd[:60], y[:60], guard=False)
    assert accuracy(tuned, odd[:60], y[:60]) > accuracy(model, odd[:60], y[:60])
    assert tuned.widths == learner.model.widths


@pytest.mark.parametrize("name", ["TFC_1W1A", "torch_bwn_relu_legacy"])
def test_an_import_learns_a_new_class_without_onnx_installed(real, name, tmp_path):
    model, x, _ = real(name)
    bitfinch.remember(model, x).save(tmp_path / "m.finch")
    np.savez(tmp_path / "rows.npz", old=x, new=x.max() + x.min() - x[:40])
    code = """
import sys; sys.modules["onnx"] = None
import bitfinch, numpy as np
model, rows = bitfinch.load(sys.argv[1] + "/m.finch"), np.load(sys.argv[1] + "/rows.npz")
with bitfinch.Learner(model, sys.argv[1] + "/p") as learner:
    for row in rows["new"][:20]:
        learner.feedback(row, label=10, new_class=True)
print((learner.predict(rows["new"][20:]) == 10).mean())
print((learner.predict(rows["old"]) == model.predict(rows["old"])).mean())
"""
    recall, kept = map(float, python(code, tmp_path).split())
    assert recall > 0.7 and kept > 0.95

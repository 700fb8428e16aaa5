import numpy as np
import pytest

import bitfinch
from benchmarks.datasets import shuffled
from bitfinch import BitfinchError
from bitfinch.kernels.network import Network
from bitfinch.training import checkpoint
from bitfinch_cli.commands.quickstart import slanted
from tests.support import accuracy, blobs, data_file

SHORT = {"nes": 8, "nes-plain": 24, "anneal": 4, "backprop": 8}  # epochs


@pytest.mark.parametrize(
    ("method", "epochs", "least"), [("nes-plain", 500, 0.8), ("anneal", 15, 0.9), ("backprop", 40, 0.95)]
)
def test_each_method_gives_a_model_that_is_saved_and_goes_on_learning(method, epochs, least, digits, tmp_path):
    bitfinch.train(digits.x, digits.y, method=method, epochs=epochs, progress=False).save(tmp_path / "m.finch")
    model, test = bitfinch.load(tmp_path / "m.finch"), (slanted(digits.x_test), digits.y_test)
    assert accuracy(model, digits.x_test, digits.y_test) > least
    tuned = bitfinch.finetune(model, slanted(digits.x[:60]), digits.y[:60])
    assert accuracy(tuned, *test) > accuracy(model, *test) + 0.1


@pytest.mark.parametrize(("method", "epochs"), [("nes", 20), ("nes-plain", 250), ("anneal", 15), ("backprop", 20)])
def test_each_method_learns_magic_with_two_layers_of_20(method, epochs):
    data_file("magic.npz")
    x, y, x_test, y_test = shuffled("magic", 15000)
    assert accuracy(bitfinch.train(x, y, (20, 20), method=method, epochs=epochs, progress=False), x_test, y_test) > 0.8


def briefly(method, rows=1200, **settings):
    x, y = blobs(rows, 8, 3, spread=1.5)
    return bitfinch.train(
        x, y, **{"hidden": (70, 9), "method": method, "epochs": SHORT[method], "progress": False} | settings
    )


@pytest.mark.parametrize("method", SHORT)
def test_the_file_depends_on_the_seed_but_not_on_threads(method):
    expected = briefly(method, threads=1).to_bytes()
    assert briefly(method, threads=3).to_bytes() == expected != briefly(method, seed=1).to_bytes()


@pytest.mark.parametrize("rows", [300, 1200])  # with and without rows to hold out
@pytest.mark.parametrize("method", SHORT)
def test_a_run_that_died_resumes_to_the_same_file(method, rows, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "MOST_INTERVAL", 0)

    def die(progress):
        if progress.done > 0.6:
            raise MemoryError

    with pytest.raises(MemoryError):
        briefly(method, rows, checkpoint=tmp_path / "c", progress=die)
    reports = []
    resumed = briefly(method, rows, checkpoint=tmp_path / "c", progress=reports.append)
    assert reports[0].done >= 0.5 and resumed.to_bytes() == briefly(method, rows).to_bytes()


def test_a_checkpoint_remembers_the_time_that_is_spent(tmp_path):
    briefly("nes", epochs=None, seconds=0.3, checkpoint=tmp_path / "c")
    reports = []
    briefly("nes", epochs=None, seconds=0.3, checkpoint=tmp_path / "c", progress=reports.append)
    assert len(reports) == 1 and reports[0].seconds >= 0.3


@pytest.mark.parametrize("change", [{"rows": 1201}, {"seed": 1}, {"method": "backprop"}, {"validation": 0.2}])
def test_a_checkpoint_of_other_data_or_settings_is_refused(change, tmp_path):
    briefly("nes", checkpoint=tmp_path / "c")
    with pytest.raises(BitfinchError, match="other data or settings"):
        briefly(**{"method": "nes"} | change, checkpoint=tmp_path / "c")


def test_each_worker_scores_two_networks_on_its_own_examples(monkeypatch):
    seen, scores = [], Network.scores
    monkeypatch.setattr(Network, "scores", lambda self, x: (seen.append(x), scores(self, x))[1])
    briefly("nes-plain", epochs=1, workers=5, worker_examples=333, validation=0)
    batches = [x.tobytes() for x in seen if len(x) == 333]
    assert len(batches) == 10 and batches[::2] == batches[1::2] and len(set(batches)) == 5


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        ("nes", {"workers": 4}, "settings of the method nes-plain"),
        ("nes-plain", {"workers": 0}, "workers must be"),
        ("nes-plain", {"worker_examples": 0.5}, "worker's examples"),
    ],
)
def test_settings_that_do_not_fit_the_method_are_refused(method, settings, message):
    with pytest.raises(BitfinchError, match=message):
        briefly(method, **settings)


def test_the_command_takes_a_method_with_its_settings_and_a_checkpoint(cli):
    x, y = blobs(1200, 8, 3, spread=1.5)
    np.savez("data.npz", x=x, y=y)
    words = "train data.npz -o m.finch --method nes-plain --workers 3 --worker-examples 50 --hidden 70,9 --epochs 24"
    cli(*words.split(), "--checkpoint", "c")
    expected = briefly("nes-plain", workers=3, worker_examples=50, checkpoint="c")
    assert np.array_equal(bitfinch.load("m.finch").scores(x), expected.scores(x))
    assert "another name" in cli(*words.split(), "--checkpoint", "./m.finch", status=1).err

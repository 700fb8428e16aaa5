"""From raw recordings, photos and text to an answer."""

import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bitfinch
from benchmarks import datasets
from benchmarks.measuring import SEEDS, table
from bitfinch_cli.timing import time_call
from examples import bank, garage


def motion() -> None:
    raw = datasets.raw_motion()
    folds, right = (raw.person - 1) % 4, np.zeros((len(SEEDS) + 2, len(raw.y)), bool)
    for new in (folds == fold for fold in range(4)):
        for seed in SEEDS:
            model = bitfinch.train(raw.x[~new], raw.y[~new], seed=seed, progress=False, **datasets.MOTION_WINDOW)
            right[seed, new] = model.predict(raw.x[new]) == raw.y[new]
        values = model.encoder.values
        peers = [
            make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
            ExtraTreesClassifier(random_state=0),
        ]
        for row, peer in enumerate(peers, len(SEEDS)):
            right[row, new] = peer.fit(values(raw.x[~new]), raw.y[~new]).predict(values(raw.x[new])) == raw.y[new]
    one, model = raw.x[:1], model.replace(threads=1)
    calls = [lambda: model.predict(one), *(lambda peer=peer: peer.predict(values(one)) for peer in peers)]
    rows = [
        [
            name,
            *(f"{np.median(own[:, people].mean(axis=1)):.1%}" for people in (folds >= 0, folds % 2 == 1)),
            f"{time_call(call, 1)[1] * 1e6:,.0f} us",
        ]
        for name, own, call in zip(
            ["bitfinch", "Logistic regression", "Extra trees"], np.split(right, [3, 4]), calls, strict=True
        )
    ]
    table(["MotionSense", "All 24 people", "The 12 not used in tuning", "One raw window"], rows)


def photos_and_text() -> None:
    from PIL import Image

    def decode(path: Path) -> None:
        with Image.open(path) as image:
            image.load()

    with tempfile.TemporaryDirectory() as folder:
        garage.fill(folder, 30, at_night=False, seed=0)
        paths, started = sorted(Path(folder).glob("*/*")), time.perf_counter()
        model = bitfinch.train(paths, [path.parent.name for path in paths], progress=False)
        trained = time.perf_counter() - started
        ours, theirs = (time_call(call, 1)[1] for call in (lambda: model.predict(paths[0]), lambda: decode(paths[0])))
    rows = [["Train on thirty 12-megapixel photos", f"{trained:.1f} s", ""]]
    rows += [["One such photo", f"{ours * 1e3:.0f} ms", f"{theirs * 1e3:.0f} ms for Pillow to decode it"]]
    _, _, payees, _, categories = zip(*bank.transactions(100_000), strict=True)
    model = bitfinch.train({"payee": payees[:300]}, categories[:300], threads=1, progress=False)
    grams = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 3), n_features=1024)
    peer = make_pipeline(grams, LogisticRegression()).fit(payees[:300], categories[:300])
    for count in (1, 10_000, 100_000):
        some = list(payees[:count])
        calls = (lambda some=some: model.predict({"payee": some}), lambda some=some: peer.predict(some))
        ours, theirs = (median(time_call(call, 0.3)[1] for _ in range(3)) / count * 1e6 for call in calls)
        rows += [
            [f"A payee, among {count:,}", f"{ours:.1f} us", f"{theirs:.1f} us for hashing and logistic regression"]
        ]
    table(["Synthetic", "bitfinch", "Beside it"], rows)


def main() -> None:
    motion()
    photos_and_text()

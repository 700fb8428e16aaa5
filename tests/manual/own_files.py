"""Small synthetic files in place of those that the manual expects a reader to have."""

import numpy as np

from examples import rooms
from tests.converters.graphs import Graph
from tests.demo.rig import made_up
from tests.support import digit_split, need_module


def _walk(path):
    activities = ["sitting", "jogging"]
    with path.open("w") as file:
        print("time,ax,ay,az,gx,gy,gz,activity", file=file)
        for number, activity in enumerate(activities):
            times, values = made_up(activity, 30, rate=50)
            np.savetxt(file, np.column_stack([times + 30 * number, values]), "%.3f," * 7 + activity)


def _photos(path):
    need_module("PIL")
    from examples import garage

    garage.fill(path, 10, at_night=False, seed=0, size=(400, 300))


def _photo(path):
    need_module("PIL")
    from examples import garage

    garage.photo(True, True, np.random.default_rng(0)).save(path)


def _graph(path):
    """From 8 x 8 pixels to three classes."""
    graph = Graph((8, 8))
    hidden = graph.activate(graph("MatMul", graph("Flatten", "x"), graph.weights(32, 64).T), "at least")
    graph.save(graph("MatMul", hidden, graph.weights(3, 32).T), path)


def _digits(path):
    digits = digit_split()
    np.savez(path, x=digits.x[:300], y=digits.y[:300])


MAKERS = {
    "data.csv": lambda path: rooms.write(path, 1000, seed=0, labelled=True),
    "new.csv": lambda path: rooms.write(path, 10, seed=1, labelled=False),
    "train.npz": _digits,
    "walk.csv": _walk,
    "today.csv": _walk,
    "photos": _photos,
    "dusk.jpg": _photo,
    "net.onnx": _graph,
}

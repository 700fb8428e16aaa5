"""One hidden layer against two and three, with as many weights and as many passes."""

from statistics import median

import numpy as np

import bitfinch
from benchmarks import datasets
from benchmarks.measuring import SEEDS, table

NETS, EPOCHS = [(576,), (512, 96), (512, 80, 128)], 60


def main() -> None:
    data, rows = datasets.mnist(), []
    for hidden in NETS:
        models = [
            bitfinch.train(data.x, data.y, hidden, 1, epochs=EPOCHS, seed=seed, shifts=True, progress=False)
            for seed in SEEDS
        ]
        accuracies = [float(np.mean(model.predict(data.x_test) == data.y_test)) for model in models]
        each = ", ".join(f"{accuracy:.2%}" for accuracy in accuracies)
        rows.append(["-".join(map(str, hidden)), f"{models[0].weight_count:,}", f"{median(accuracies):.2%}", each])
    table(["MNIST: hidden layers", "Weights", "Test accuracy", "Each seed"], rows)

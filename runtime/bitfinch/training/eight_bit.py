"""What `train` does differently for 8-bit activations, before and after the search."""

from bitfinch.errors import BitfinchError
from bitfinch.kernels.arrays import Array
from bitfinch.model.memory import LearningSection, Summary
from bitfinch.model.model import Model
from bitfinch.training.side_chain import beside_bits, layer_statistics, sample

USUAL_WIDTH = 128  # wider layers train more slowly and no better
MOST_NEURONS = 8192  # each takes some 128 KiB in training


def widths(inputs: int, hidden: tuple[int, ...] | None, classes: int) -> tuple[int, ...]:
    if classes < 2:
        raise BitfinchError("8-bit activations need two classes or more; with one there is nothing to train")
    neurons = (*(hidden or (USUAL_WIDTH,)), classes)
    if sum(neurons) > MOST_NEURONS:
        raise BitfinchError(
            f"with 8-bit activations a net may have {MOST_NEURONS:,} neurons, outputs included, not {sum(neurons):,}; "
            "use narrower layers or 1-bit activations"
        )
    return (inputs, *neurons)


def with_learning(model: Model, bits: Array, input_mean: Array, summary: Summary) -> Model:
    """Learning moves only 1-bit layers, so the calibrated model gets a side chain of them."""
    model = beside_bits(model, bits)
    means, deviations = layer_statistics(model.chain, sample(bits), input_mean)
    return model.replace(learning=LearningSection(means, deviations, 1.0, summary))

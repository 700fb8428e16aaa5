"""The shape of the net and of its input, from the options, the data and the time that there is."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bitfinch.errors import BitfinchError
from bitfinch.inputs.encoder import Encoder
from bitfinch.kernels.arrays import Array
from bitfinch.kernels.window import Shape
from bitfinch.model.model import Model
from bitfinch.training import eight_bit, plan
from bitfinch.training.augmenting import image_shape
from bitfinch.training.convolution import Front
from bitfinch.training.methods import Choice
from bitfinch.training.preparing import Prepared

LEAST_SIDE, SAMPLE_IMAGES, SAMPLE_VALUES = 16, 1000, 1 << 21
FRONT_HIDDEN = 384


class Design(NamedTuple):
    widths: tuple[int, ...]
    encoder: Encoder  # of the dense layers' input
    encode: Callable[[Any], Array]
    front: Front | None
    warped: Shape | None  # the images' shape, if they are to be shifted

    def whole(self, model: Model) -> Model:
        """The model that takes the user's rows."""
        return self.front.attached(model) if self.front else model


def design(
    data: Prepared,
    training: Array,
    hidden: tuple[int, ...] | None,
    method: Choice,
    convolution: bool | None,
    shifts: bool | None,
    seconds: float | None,
    threads: int,
    rng: np.random.Generator,
) -> Design:
    encoder, outputs = data.encoder, len(data.labels)
    for name, value in (("convolution", convolution), ("shifts", shifts)):
        if value not in (None, True, False):
            raise BitfinchError(f"{name} must be True, False or None, not {value!r}")
    # Both cost time. A number to predict may be where something is, which neither would keep.
    affordable = plan.has_time_for_images(seconds, len(training) * encoder.columns)
    unasked = affordable and method.is_roomy(hidden) and outputs > 1
    shape = _shape(data, training, bool(convolution or shifts)) if convolution or shifts or unasked else None
    if convolution is None:
        convolution = bool(unasked and shape and len(encoder.shape) > 1 and not hidden)
    front = None
    if convolution and shape:
        count = max(16, min(SAMPLE_IMAGES, SAMPLE_VALUES // encoder.columns))
        front = Front(data.x[rng.permutation(training)[:count]], shape, threads, rng)
        encoder, hidden = front.bit_encoder, hidden or (FRONT_HIDDEN,)
    if method.is_eight_bit:
        widths = eight_bit.widths(encoder.width, hidden, outputs)
    else:
        usual = plan.hidden_widths(len(training), encoder.width, outputs, seconds if len(encoder.spans) else None)
        usual = (max(usual[0], plan.REGRESSION_WIDTH),) if data.targets is not None and encoder.width < 2000 else usual
        widths = (encoder.width, *(hidden or method.usual_hidden or usual), outputs)
    plan.weight_count(widths)  # refuses too large a net before the work starts
    encode = front.encode if front else lambda x: encoder.encode(x, threads)
    return Design(widths, encoder, encode, front, shape if shifts or (shifts is None and unasked) else None)


def _shape(data: Prepared, training: Array, is_needed: bool) -> Shape | None:
    """Unasked, only rows whose neighbouring values are alike are taken for images."""
    encoder, shape = data.encoder, None
    if isinstance(data.x, np.ndarray) and not encoder.source and not len(encoder.missing):
        sample = data.x[training[:: 1 + len(training) // 256]].reshape(-1, encoder.columns)
        shape = image_shape(encoder.shape, None if is_needed else sample)
    if shape and min(shape[:2]) >= (8 if is_needed else LEAST_SIDE):
        return shape
    if is_needed:
        raise BitfinchError(
            "convolution and shifts need an array of images, (rows, height, width) or (rows, height, width, channels), "
            "of 8 x 8 or more and without gaps"
        )
    return None

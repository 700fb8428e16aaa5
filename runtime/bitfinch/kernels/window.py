"""Where a convolution or a pooling looks."""

from typing import NamedTuple

import numpy as np

from bitfinch.kernels.arrays import Array

Shape = tuple[int, int, int]  # height, width, channels


class Window(NamedTuple):
    kernel: tuple[int, ...]  # each of these is (down, across)
    strides: tuple[int, ...] = (1, 1)
    dilations: tuple[int, ...] = (1, 1)
    before: tuple[int, ...] = (0, 0)  # padding
    after: tuple[int, ...] = (0, 0)

    @property
    def is_padded(self) -> bool:
        return any(self.before + self.after)

    def padded(self, shape: Shape) -> Shape:
        return shape[0] + self.before[0] + self.after[0], shape[1] + self.before[1] + self.after[1], shape[2]

    def output(self, shape: Shape, channels: int) -> Shape:
        sizes = zip(self.padded(shape), self.kernel, self.strides, self.dilations, strict=False)
        height, width = ((size - (taps - 1) * gap - 1) // stride + 1 for size, taps, stride, gap in sizes)
        return height, width, channels

    def places(self, shape: Shape, axis: int) -> Array:
        """(outputs, taps): what each output reads along one axis. Outside 0 to the size is padding."""
        starts = np.arange(self.output(shape, 1)[axis]) * self.strides[axis] - self.before[axis]
        return starts[:, None] + np.arange(self.kernel[axis]) * self.dilations[axis]

    def inside(self, shape: Shape, axis: int) -> Array:
        places = self.places(shape, axis)
        return (places >= 0) & (places < shape[axis])

    def addresses(self, shape: Shape, pixel: int) -> tuple[Array, Array]:
        """Each position's start and each tap's offset in the padded source, whose pixels have this size."""
        line = self.padded(shape)[1] * pixel

        def grid(counts: tuple[int, ...], steps: tuple[int, ...]) -> Array:
            return np.add.outer(np.arange(counts[0]) * steps[0] * line, np.arange(counts[1]) * steps[1] * pixel)

        return grid(self.output(shape, 1), self.strides).ravel(), grid(self.kernel, self.dilations)


DENSE = Window((1, 1))

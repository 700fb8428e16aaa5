"""Images that are shifted, turned and bent a little, anew each time that training meets them."""

from collections.abc import Callable

import numpy as np

from bitfinch.inputs.encoder import narrow
from bitfinch.kernels.arrays import Array
from bitfinch.kernels.window import Shape

WARPS, WARPS_IN_A_BATCH = 256, 2
SHIFT, BEND, SKEW = 1 / 24, 1 / 56, 0.05  # the first two as shares of a side
MOST_PLACES = 1 << 21  # in all warps together


class Warper:
    def __init__(self, images: Array, shape: Shape, encode: Callable[[Array], Array], rng: np.random.Generator) -> None:
        self._images, self._encode = images, encode
        sides = np.array(shape[:2])[:, None]
        count = max(16, min(WARPS, MOST_PLACES // images[0].size))
        places = (np.indices(shape[:2]).reshape(2, -1) + 0.5) / sides - 0.5
        skews, waves = (np.einsum("nij,jp->nip", rng.normal(size=(count, 2, 2)), places) for _ in range(2))
        bends = np.sin(7 * waves + rng.uniform(0, 2 * np.pi, (count, 2, 1)))
        moved = places + SKEW * skews + SHIFT * rng.uniform(-1, 1, (count, 2, 1)) + BEND * bends
        down, across = ((moved + 0.5) * sides).clip(0, sides - 1).astype(np.intp).swapaxes(0, 1)
        self._sources = (((down * shape[1] + across) * shape[2])[..., None] + np.arange(shape[2])).reshape(count, -1)

    def bits(self, rows: Array, rng: np.random.Generator) -> Array:
        """Rows share a warp, which makes it one gather."""
        parts = np.array_split(narrow(self._images[rows]).reshape(len(rows), -1), WARPS_IN_A_BATCH)
        warps = self._sources[rng.integers(len(self._sources), size=len(parts))]
        return self._encode(np.concatenate([part.take(warp, axis=1) for part, warp in zip(parts, warps, strict=True)]))

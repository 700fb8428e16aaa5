"""How unlike its training rows a row is. docs/method.md explains the parts."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bitfinch.kernels.arrays import Array, blocks, pack_bits
from bitfinch.kernels.encoding import already_encoded
from bitfinch.kernels.network import Network, distances

AXES = 4  # along which a class's rows may spread freely
SHAPE, DISTANCE, EXCESS, FARTHEST = range(4)  # the parts of a row's oddness, all as logarithms
WEIGHTS = np.array([1, 0.5, 0.3, 0])
DOUBT = 0.8  # of the usual lead of the best score
TAUGHT_SLACK, TAUGHT_SHARE = np.array([0.4, 0.12, 0.35, 0.4]), 0.06
DENIED_RADIUS = 0.7  # of the distance to a typical known row
MOST_DENIED = 1024
SHAPED_VALUES = 1 << 17  # at once, over all classes


class Clusters:
    """Squared distances from rows of bits to means of bits. A mean has four bit planes, which the kernel counts."""

    def __init__(self, shares: Array) -> None:
        width, means = shares.shape[1], shares / np.float32(15)
        planes = pack_bits(np.concatenate([shares >> plane & 1 for plane in range(4)]))
        scale = np.repeat(2.0 ** np.arange(4) / 15, len(shares))
        self._mismatches = Network(already_encoded(width), [planes], [], -scale / 2, scale * width / 2, 1)
        self._variances = (means * (1 - means)).sum(axis=1)
        self._floor = 1 + width / 500  # a cluster of equal rows still has some room

    def measure(self, bits: Array) -> tuple[Array, Array]:
        """The least distance, in units of its cluster's own; and how many bits differ from a row of that cluster."""
        count, planes = len(self._variances), self._mismatches.scores(bits)
        differing = planes[:, :count] + planes[:, count : 2 * count]  # numpy's sum is slow on a short axis
        differing += planes[:, 2 * count : 3 * count]
        differing += planes[:, 3 * count :]
        ratios = (differing - self._variances + self._floor) / (self._variances + self._floor)
        nearest = ratios.argmin(axis=1) + np.arange(0, ratios.size, count)
        return np.log(ratios.take(nearest)), differing.take(nearest)


class Ranges(NamedTuple):
    low: Array
    high: Array

    def measure(self, values: Array) -> Array:
        """(2, rows): by how many ranges the values lie outside, in all and at most."""
        if len(self.low) == 1 and values.shape[1] > 1:  # all columns share one
            values = np.stack([np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)], axis=1)
        values = values.astype(np.float64)
        excess = np.fmax(np.maximum(values - self.high, self.low - values), 0) / (self.high.astype(float) - self.low)
        return np.log1p([excess.sum(axis=1), excess.max(axis=1, initial=0)])


class Shape(NamedTuple):
    """One class's numbers, on a logarithmic scale. With a first axis more, those of several classes."""

    mean: Array
    deviation: Array
    rest_deviation: Array  # of what the axes leave
    axes: Array  # (AXES, columns)

    def measure(self, scaled: Array) -> Array:
        """Fourth powers, so that a few odd columns are not lost among hundreds of ordinary ones."""
        by_column = np.ascontiguousarray(scaled.T)  # numpy is slow on short rows
        standard = by_column - self.mean[..., None]
        standard /= self.deviation[..., None]
        np.copyto(standard, 0, where=np.isnan(by_column))
        rest = self.axes.swapaxes(-1, -2) @ (self.axes @ standard)
        rest -= standard
        rest /= self.rest_deviation[..., None]
        own, left = (np.square(np.square(part, out=part), out=part).sum(axis=-2) for part in (standard, rest))
        return np.asarray((np.log(own / len(by_column) + 0.3) + np.log(left / len(by_column) + 0.3)) / 4)


def logarithmic(values: Array, units: Array) -> Array:
    """`units` are (3, columns): where a column turns from linear to logarithmic, and then its mean and deviation."""
    return np.asarray((np.arcsinh(values.astype(np.float64) / units[0]) - units[1]) / units[2], np.float32)


@dataclass(frozen=True, eq=False)
class Familiarity:
    columns: Array  # uint32: those that hold measurements
    ranges: Array  # float32 (2, columns); or (2, 1), with no columns, where all share one
    units: Array  # float32 (3, columns), if there are shapes
    shapes: Array  # float16 (shapes, 3 + AXES, columns)
    shape_limits: Array  # float32 (shapes,)
    limits: Array  # float32: of each part alone, then of their sum; and last the usual lead of the best score
    taught: Array = field(default_factory=lambda: np.empty((0, 2, 4), np.float32))  # each class's lowest and highest
    denied: Array | None = None  # the bits of rows that are "none of these"; they are never saved with a model

    def fits(self, inputs: int, width: int) -> bool:
        count, shapes = len(self.columns), len(self.shapes)
        numbers = [getattr(self, one.name) for one in fields(self) if one.name not in ("taught", "denied")]
        return bool(
            (self.columns < inputs).all()
            and self.ranges.shape in ((2, count), (2, 0 if count else 1))
            and self.units.shape == (3, count if shapes else 0)
            and self.shapes.shape == (len(self.shape_limits), 3 + AXES, count if shapes else 0)
            and (count or not shapes)
            and self.limits.shape == (6,)
            and self.taught.shape[1:] == (2, 4)
            and (self.denied is None or self.denied.shape[1:] == (blocks(width),))
            and all(np.isfinite(part).all() for part in numbers)
            and (self.ranges[1] > self.ranges[0]).all()
            and (self.units[::2] > 0).all()
            and (self.shapes[:, 1:3] > 1e-3).all()
            and self.limits[-1] > 0
        )

    @property
    def usual_lead(self) -> float:
        return float(self.limits[-1])

    @cached_property
    def _shapes(self) -> Shape:
        stored = self.shapes.astype(np.float32)
        return Shape(stored[:, 0], stored[:, 1], stored[:, 2], stored[:, 3:])

    def parts(self, values: Array, distances: Array) -> Array:
        """(rows, 4), for rows as the kernel reads them."""
        values = values.reshape(len(values), -1)
        values = values[:, self.columns] if self.ranges.shape[1] == len(self.columns) else values
        parts = np.zeros((len(values), 4), order="F")
        parts[:, DISTANCE], parts[:, EXCESS:] = distances, Ranges(*self.ranges).measure(values).T
        if len(self.shapes):
            scaled, limits = logarithmic(values, self.units).clip(-1e3, 1e3), self.shape_limits[:, None]
            step = max(1, SHAPED_VALUES // self._shapes.mean.size)
            for start in range(0, len(scaled), step):
                parts[start : start + step, SHAPE] = (self._shapes.measure(scaled[start : start + step]) - limits).min(
                    axis=0
                )
        return parts

    def total(self, parts: Array, scores: Array) -> Array:
        """The parts together, with the network's own doubt."""
        return np.asarray((parts * WEIGHTS).sum(axis=1) + np.maximum(DOUBT - leads(scores) / self.usual_lead, 0))

    def _alone(self, parts: Array) -> Array:
        """Above 0 where the distance or one value's excess is past its own limit, whatever the other parts say."""
        return np.asarray(np.maximum(*(parts[:, part] - self.limits[part] for part in (DISTANCE, FARTHEST))))

    def judge(self, parts: Array, scores: Array) -> Array:
        """The logarithm of the unfamiliarity."""
        odd, alone = self.total(parts, scores) - self.limits[4], self._alone(parts)
        odd = np.where(alone > 0, np.maximum(odd, alone), odd)
        if len(self.taught):
            best = scores.argmax(axis=1)
            rows = np.flatnonzero(best < len(self.taught))
            rows = rows[np.isfinite(self.taught[best[rows]]).all(axis=(1, 2))]
            low, high = self.taught[best[rows]].swapaxes(0, 1)
            outside = np.maximum(low - parts[rows], parts[rows] - high) / (TAUGHT_SLACK + TAUGHT_SHARE * np.abs(high))
            odd[rows] = np.minimum(odd[rows], np.maximum(outside.max(axis=1), 0) - 1)
        return np.asarray(odd)

    def with_taught(self, parts: Array, classes: Array) -> "Familiarity":
        """Rows that are about as odd as these count as familiar from now on, if they get the same class."""
        near_limit = ((parts * WEIGHTS).sum(axis=1) + DOUBT / 2 > self.limits[4]) | (self._alone(parts) > -0.05)
        if not near_limit.any():
            return self
        more = np.tile(
            np.array([[np.inf], [-np.inf]], np.float32), (max(0, int(classes.max()) + 1 - len(self.taught)), 1, 4)
        )
        taught = np.concatenate([self.taught, more])
        np.minimum.at(taught[:, 0], classes[near_limit], parts[near_limit].astype(np.float32))
        np.maximum.at(taught[:, 1], classes[near_limit], parts[near_limit].astype(np.float32))
        return replace(self, taught=taught)

    def denial(self, bits: Array, typical: Array, width: int) -> Array:
        """(rows, denied): above 1 where a row is clearly nearer to a denied row than to typical known ones."""
        if self.denied is None or not len(self.denied):
            return np.zeros((len(bits), 0), np.float32)
        return np.asarray(((DENIED_RADIUS * typical[:, None] + 2) / (distances(bits, self.denied, width) + 1)) ** 3)

    def without_denied(self, bits: Array, typical: Array, width: int) -> "Familiarity":
        """A later label overrules what was said of rows like it."""
        if self.denied is None:
            return self
        return replace(self, denied=self.denied[self.denial(bits, typical, width).max(axis=0, initial=0) <= 1])

    def with_denied(self, bits: Array) -> "Familiarity":
        return replace(self, denied=bits if self.denied is None else np.concatenate([self.denied, bits])[-MOST_DENIED:])


def leads(scores: Array) -> Array:
    """Of each row's best score over the next."""
    if scores.shape[1] < 2:
        return np.full(len(scores), np.inf)
    if scores.shape[1] == 2:
        return np.asarray(np.abs(scores[:, 0] - scores[:, 1]))
    top = np.partition(scores, -2, axis=1)
    return np.asarray(top[:, -1] - top[:, -2])

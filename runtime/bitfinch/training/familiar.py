"""Measuring what is usual in the training rows, and how far from that new rows of the same kind lie."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bitfinch.inputs.encoder import Encoder
from bitfinch.inputs.rows import take
from bitfinch.inputs.signals import postures
from bitfinch.inputs.windows import Windows
from bitfinch.kernels.arrays import Array
from bitfinch.model.familiarity import (
    AXES,
    DISTANCE,
    EXCESS,
    FARTHEST,
    SHAPE,
    Familiarity,
    Ranges,
    Shape,
    leads,
    logarithmic,
)
from bitfinch.model.model import Model
from bitfinch.training.summary import MIN_CLUSTER_ROWS

SAMPLE_ROWS, SAMPLE_VALUES, CLASS_ROWS = 4000, 1 << 20, 200
MOST_SHAPES, MOST_SHAPE_COLUMNS = 32, 512
AXIS_ROWS = 200  # fewer rows give no axes
FOLDS = 4
FLAGGED_SHARE, LONE_MARGIN = 0.005, 0.3


class Unseen(NamedTuple):
    """Rows, and the scores that they get from a network that was not trained on them."""

    rows: Array
    scores: Array


def with_familiarity(model: Model, x: Any, classes: Array, unseen: Unseen | None = None) -> Model:
    """`x` is in a form that `take` can pick from. The model must have a learning section."""
    learning, encoder = model.learning, model.encoder
    assert learning
    rows = _sample(classes, max(256, min(SAMPLE_ROWS, SAMPLE_VALUES // encoder.inputs)))
    values, classes = encoder.values(take(x, rows)), classes[rows]
    scores = model.network.scores(values)
    distances = learning.distances(model.chain_bits(values), encoder.buckets(values))[0]
    # A row is nearer to a mean that it is part of than a new row would be.
    distances += 3 / (np.median(learning.summary.sizes) if len(learning.summary.sizes) else len(rows))

    (columns, is_grid), parts = _columns(encoder, values), np.zeros((len(rows), 4))
    numbers = values if is_grid else values[:, columns]
    folds = _folds(classes)
    for fold in set(folds.tolist()) if len(rows) > 1 else ():
        ranges = _ranges(numbers[folds != fold], is_grid, numbers)
        parts[folds == fold, EXCESS:] = ranges.measure(numbers[folds == fold]).T
    units, shapes, shape_limits = np.empty((3, 0)), np.empty((0, 3 + AXES, 0)), np.empty(0)
    if len(columns) and len(rows) >= MIN_CLUSTER_ROWS:
        units = _units(numbers)
        shapes, shape_limits, parts[:, SHAPE] = _shapes(logarithmic(numbers, units), classes, folds)
    parts[:, DISTANCE] = distances

    lead = np.median(leads(scores)) if scores.shape[1] > 1 else 1
    known = Familiarity(
        columns.astype(np.uint32),
        np.array(_ranges(numbers, is_grid, numbers), np.float32),
        units.astype(np.float32),
        shapes.astype(np.float16),
        shape_limits.astype(np.float32),
        np.array([0, 0, 0, 0, 0, max(lead, 1e-3)], np.float32),
    )
    # A class that is too rare for the summary would widen the limits for all, so it is treated as taught later.
    usual = np.isin(classes, learning.summary.classes) if len(learning.summary.classes) else np.ones(len(rows), bool)
    limits = [_limit(part[usual]) for part in (*parts.T, known.total(parts, scores))]
    if unseen and (places := np.flatnonzero(np.isin(unseen.rows, rows[usual]))).size > 1:
        # The network is surer of its training rows than it will be of new ones.
        own = np.argsort(rows)[np.searchsorted(np.sort(rows), unseen.rows[places])]
        limits[-1] = max(limits[-1], _limit(known.total(parts[own], unseen.scores[places]), 0.03))
    if len(model.labels) == 1:  # one class shows less of how rows can vary
        limits[-1] += LONE_MARGIN
    limits[FARTHEST] = max(limits[FARTHEST] + 0.5, 1)
    known = replace(known, limits=np.round([*limits, known.limits[-1]], 3).astype(np.float32))
    known = (
        known.with_taught(known.parts(values[~usual], distances[~usual]), classes[~usual]) if (~usual).any() else known
    )
    return model.replace(learning=learning.with_familiarity(known))


def _columns(encoder: Encoder, values: Array) -> tuple[Array, bool]:
    """Those that get a range and a shape. Where columns are many or on one scale, as pixels are, each one's own range
    says too little: then there are none, and all share one range."""
    columns = np.flatnonzero(encoder.measured)
    if isinstance(encoder.source, Windows):  # the postures would count the same three means many times over
        columns = columns[columns < encoder.columns - postures(encoder.source.channels)]
    if len(columns) > MOST_SHAPE_COLUMNS or len(encoder.shape) > 1 or (len(encoder.levels) and not len(columns)):
        return columns[:0], True
    return columns[np.fmin.reduce(values[:, columns]) < np.fmax.reduce(values[:, columns])], False


def _sample(classes: Array, most: int) -> Array:
    """Rows spread over all, in their order, with enough of each class."""
    sizes = np.bincount(classes)
    counts = np.minimum(sizes, np.maximum(sizes * most // len(classes), min(CLASS_ROWS, 1 + most // len(sizes))))
    members = np.split(np.argsort(classes.astype(np.uint16), kind="stable"), np.cumsum(sizes)[:-1])
    return np.concatenate(
        [own[np.arange(count) * len(own) // max(count, 1)] for own, count in zip(members, counts, strict=True)]
    )


def _folds(classes: Array) -> Array:
    """Each class's rows in a few unbroken runs, since neighbours are often alike in ways that later rows are not."""
    sizes = np.bincount(classes)
    places = np.arange(len(classes)) - (np.cumsum(sizes) - sizes)[classes]
    return np.asarray((places * FOLDS // sizes[classes] + classes) % FOLDS)


def _quantiles(values: Array, shares: list[float]) -> Array:
    """Of each column's known values."""
    ordered = np.sort(values, axis=0)
    ranks = np.rint(np.outer(shares, np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0))).astype(np.intp)
    return np.take_along_axis(ordered, ranks, axis=0).astype(np.float64)


def _ranges(values: Array, is_grid: bool, everything: Array) -> Ranges:
    """Rounded outwards, so that they are no row's own values."""
    if is_grid:
        values, everything = (
            np.array([[np.fmin.reduce(v, None)], [np.fmax.reduce(v, None)]]) for v in (values, everything)
        )
    (low, high), (least, most) = _quantiles(values, [0.002, 0.998]), _quantiles(everything, [0, 1])
    low, high = np.where(high > low, low, least), np.where(high > low, high, most)
    step = 2.0 ** np.floor(np.log2(np.maximum((high - low) / 16, np.abs(high) * 1e-6) + 1e-30))
    return Ranges(
        (np.floor(low / step) * step).clip(-3e38, 2.9e38), ((np.floor(high / step) + 1) * step).clip(-2.9e38, 3e38)
    )


def _units(values: Array) -> Array:
    sizes = np.abs(values.astype(np.float64))
    small = _quantiles(np.where(sizes > 0, sizes, np.nan), [0.05])[0]
    bend = np.exp2(np.rint(np.log2(np.maximum(small, 1e-30))))
    scaled = np.arcsinh(values / bend)
    return np.array([bend, np.nanmean(scaled, axis=0), np.nanstd(scaled, axis=0) + 1e-9], np.float32)


def _shapes(scaled: Array, classes: Array, folds: Array) -> tuple[Array, Array, Array]:
    """One for each class that has rows enough, or else one for all. Also their limits, and how each row measures
    against shapes that were made without it."""
    sizes, scaled = np.bincount(classes), np.nan_to_num(scaled)
    common = np.flatnonzero(sizes >= MIN_CLUSTER_ROWS)
    members = [classes == number for number in common] if 0 < len(common) <= MOST_SHAPES else [classes >= 0]
    shapes, limits, measures = [], [], np.zeros(len(scaled))
    for own in members:
        has_axes = own.sum() >= AXIS_ROWS
        for fold in range(FOLDS):
            shape = _shape(scaled[own & (folds != fold)], has_axes)
            measures[own & (folds == fold)] = shape.measure(scaled[own & (folds == fold)])
        shapes.append(np.vstack(shape := _shape(scaled[own], has_axes)))
        seen = shape.measure(scaled[own])
        limits.append(np.quantile(seen, 0.95) + np.median(measures[own] - seen))
        measures[own] -= limits[-1]
    return np.array(shapes), np.array(limits), measures


def _shape(scaled: Array, has_axes: bool) -> Shape:
    mean, deviation = scaled.mean(axis=0), scaled.std(axis=0) + np.float32(0.02 + 2 / len(scaled))
    standard = (scaled - mean) / deviation
    axes, count = np.zeros((AXES, len(mean)), np.float32), min(AXES, len(mean) // 2) * has_axes
    if count:  # by subspace iteration, which needs no fast LAPACK
        basis = np.random.default_rng(0).standard_normal((len(mean), count), np.float32)
        for _ in range(6):
            basis = np.linalg.qr(standard.T @ (standard @ basis))[0]
        axes[:count] = basis.T
    return Shape(mean, deviation, (standard - standard @ axes.T @ axes).std(axis=0) + np.float32(0.05), axes)


def _limit(measures: Array, flagged: float = FLAGGED_SHARE) -> float:
    """Beyond nearly all of them, and the further the fewer they are."""
    middle, high, top = np.quantile(measures, [0.5, 0.97, 1 - flagged])
    top = min(top, high + 0.55 * (high - middle))  # a few wild training rows must not make all else look usual
    return float(top + (top - middle) * 3 / np.sqrt(len(measures)) + 0.02)

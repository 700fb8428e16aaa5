"""A classifier and a regressor for scikit-learn's pipelines and searches."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np

import bitfinch
from bitfinch.errors import BitfinchError
from bitfinch.kernels.arrays import Array

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("bitfinch.sklearn needs scikit-learn: pip install 'scikit-learn>=1.6'") from error

SETTLED_ROWS = 1000  # fewer say too little about where the encoder's thresholds belong
_NUMBERS = {"dtype": (np.float64, np.float32, np.uint8), "ensure_all_finite": "allow-nan"}


class EstimatorError(BitfinchError, ValueError):
    """Bad data or settings. scikit-learn's callers expect a ValueError."""


@contextmanager
def _as_estimator_errors() -> Iterator[None]:
    try:
        yield
    except (BitfinchError, ValueError) as error:
        raise EstimatorError(str(error)) from error


class _Estimator(BaseEstimator):  # type: ignore[misc]
    _task: ClassVar[str]

    def __init__(
        self,
        hidden: Sequence[int] | None = None,
        *,
        input_bits: int | None = None,
        method: str = "nes",
        epochs: int | None = None,
        seconds: float | None = None,
        validation: float | None = None,
        balance: float | None = None,
        threads: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.hidden, self.input_bits, self.method = hidden, input_bits, method
        self.epochs, self.seconds, self.validation = epochs, seconds, validation
        self.balance, self.threads, self.random_state = balance, threads, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _fit(self, x: Array, y: Array) -> None:
        self.model_: bitfinch.Model | None = self._trained(x, y)
        self._early: tuple[Array, Array] | None = None
        self._seen = len(y)

    def _fit_more(self, x: Array, y: Array, first: bool) -> None:
        """Unless `fit` came first, rows are kept until there are 1,000, and the model is trained anew from them each
        time that their number passes a power of two."""
        model, early, before = (None, (x[:0], y[:0]), 0) if first else (self.model_, self._early, self._seen)
        seen = before + len(y)
        if early:
            early = np.concatenate([early[0], x]), np.concatenate([early[1], y])
        due = not model or seen >= SETTLED_ROWS or seen.bit_length() > before.bit_length()
        if early and due and _teach_something(*early):
            model, early = self._trained(*early), early if seen < SETTLED_ROWS else None
        elif model:
            model = bitfinch.finetune(model, x, y, self._seed() + seen, new_classes=True, guard=not early)
        self.model_, self._early, self._seen = model, early, seen

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(1 << 31))

    def _trained(self, x: Array, y: Array) -> bitfinch.Model:
        settings = {name: getattr(self, name) for name in _Estimator._get_param_names()}
        del settings["random_state"]
        return bitfinch.train(x, y, seed=self._seed(), task=self._task, progress=False, **settings)


class BitfinchRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """A 1-bit network. The parameters are those of `bitfinch.train`, and `model_` is the trained `Model`."""

    _task = "regression"

    def fit(self, X: Any, y: Any) -> Self:
        with _as_estimator_errors():
            self._fit(*validate_data(self, X, y, y_numeric=True, ensure_min_samples=2, **_NUMBERS))
        return self

    def partial_fit(self, X: Any, y: Any) -> Self:
        """Learn these rows too, as `bitfinch.finetune` does."""
        first = not self.__sklearn_is_fitted__()
        with _as_estimator_errors():
            x, y = validate_data(self, X, y, reset=first, y_numeric=True, **_NUMBERS)
            self._fit_more(x, y, first)
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        with _as_estimator_errors():
            x = validate_data(self, X, reset=False, **_NUMBERS)
            if self.model_:
                return self.model_.predict(x).astype(np.float64)
        assert self._early  # which do not differ yet
        return np.full(len(x), self._early[1].mean())


class BitfinchClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """A 1-bit network. The parameters are those of `bitfinch.train`, and `model_` is the trained `Model`."""

    _task = "classification"

    def fit(self, X: Any, y: Any) -> Self:
        with _as_estimator_errors():
            x, y = self._examples(X, y, reset=True)
            classes = np.unique(y)
            if len(classes) < 2:
                raise BitfinchError("the labels are of one class; training needs two or more")
            self._fit(x, y)
        self.classes_ = classes
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learn these rows too, as `bitfinch.finetune` does. The first call must name all `classes`."""
        first = not self.__sklearn_is_fitted__()
        with _as_estimator_errors():
            x, y = self._examples(X, y, reset=first)
            known = self._known_classes(y, classes, first)
            self._fit_more(x, y, first)
        self.classes_ = known
        return self

    def predict_proba(self, X: Any) -> Array:
        """(rows, classes), in the order of `classes_`. A class that was named but never shown gets 0."""
        check_is_fitted(self)
        with _as_estimator_errors():
            x = validate_data(self, X, reset=False, **_NUMBERS)
            if self.model_:
                labels, shares = self.model_.labels, self.model_.probabilities(x)
            else:  # nothing tells the classes apart yet
                assert self._early
                labels, counts = np.unique(self._early[1], return_counts=True)
                shares = counts / counts.sum()
        result = np.zeros((len(x), len(self.classes_)))
        result[:, np.searchsorted(self.classes_, labels)] = shares
        return np.asarray(result / result.sum(axis=1, keepdims=True))  # to float64's precision, which metrics check

    def predict(self, X: Any) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _examples(self, x: Any, y: Any, reset: bool) -> tuple[Array, Array]:
        x, y = validate_data(self, x, y, reset=reset, **_NUMBERS)
        check_classification_targets(y)
        return x, y

    def _known_classes(self, y: Array, classes: Any, first: bool) -> Array:
        if first and classes is None:
            raise BitfinchError("classes must be passed on the first call to partial_fit")
        known: Array = np.unique(classes) if first else self.classes_
        if classes is not None and not np.array_equal(np.unique(classes), known):
            raise BitfinchError(f"classes must stay as they were at first: {known}")
        if unknown := set(y.tolist()) - set(known.tolist()):
            raise BitfinchError(f"the label {min(unknown)!r} is not one of the classes {known}")
        return known


def _teach_something(x: Array, y: Array) -> bool:
    return bool((y != y[0]).any() and (np.fmin.reduce(x) < np.fmax.reduce(x)).any())

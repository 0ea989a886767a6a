"""scikit-learn estimators. Each takes the options of `select` or `select_density`.

They also take `random_state`, which replaces `seed` unless it is None.
"""

import numbers
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from mdlprior.api.select import select
from mdlprior.api.select_density import select_density
from mdlprior.api.selection import Selection
from mdlprior.codes.prior import Prior
from mdlprior.data.census import SHARES_ROUNDING
from mdlprior.data.columns import check_not_categorical
from mdlprior.data.frames import as_frame, as_series
from mdlprior.data.unseen import SeenLevels
from mdlprior.distortions import Distortion, Loss
from mdlprior.lists.model_list import ModelList
from mdlprior.messages import DroppedRowsWarning, check_option, raising
from mdlprior.runtime.arrays import Floats
from mdlprior.search import Search

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, DensityMixin, RegressorMixin
    from sklearn.exceptions import NotFittedError
    from sklearn.utils import check_array, check_consistent_length, check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import column_or_1d, validate_data
except ImportError as error:
    raise ImportError(
        'mdlprior.sklearn needs scikit-learn 1.10 or later: pip install "mdlprior[sklearn]"'
    ) from error

__all__ = ["MDLClassifier", "MDLDensity", "MDLRegressor"]

_MISSING = "The data contain NaN. Impute missing values, or drop their rows."


@dataclass(repr=False, eq=False)
class _MDLEstimator(BaseEstimator):
    """The fields are the shared parameters. scikit-learn reads them from `__init__`."""

    models: ModelList | Sequence[ModelList] | None = None
    _: KW_ONLY
    criterion: str = "mdl"
    prior: Prior | None = None
    lam: float | None = None
    integration: str = "auto"
    search: str | Search = "auto"
    top: int = 100
    seed: int = 0
    random_state: int | np.random.RandomState | None = None
    n_jobs: int | None = None
    progress: bool | str = "auto"

    def _table(self, X: Any, is_training: bool = False) -> Any:
        """A frame with names stays one, so that its text and categories can be factors."""
        if not is_training:
            self._check_fitted()
        is_named = hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns)
        has_names = hasattr(self, "feature_names_in_")
        if hasattr(X, "columns") and (is_training or is_named == has_names):
            if is_training or not is_named or list(X.columns) != self.feature_names_in_.tolist():
                validate_data(self, X, reset=is_training, skip_check_array=True)
            return X
        is_plain = type(X) is np.ndarray and X.dtype == float and X.size and not has_names
        if is_plain and not is_training and X.shape[1:] == (self.n_features_in_,):
            return X  # scikit-learn's checks take longer than a prediction.
        least = 2 if is_training else 1
        return validate_data(
            self, X, reset=is_training, ensure_all_finite=False, ensure_min_samples=least
        )

    def _check_fitted(self) -> None:
        if not hasattr(self, "selection_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _run[Result](self, call: Callable[..., Result], *data: Any, sample_weight: Any) -> Result:
        options = self.get_params(deep=False)
        if isinstance(state := options.pop("random_state"), numbers.Integral):
            options["seed"] = state
        elif state is not None:
            options["seed"] = _seed_from(state)
        try:
            with raising(DroppedRowsWarning):
                return call(*data, sample_weight=sample_weight, **options)
        except DroppedRowsWarning as dropped:
            raise ValueError(f"{_MISSING} Otherwise: {dropped}") from None


class _Supervised(_MDLEstimator):
    selection_: Selection | dict[Any, Selection]

    @property
    def feature_importances_(self) -> Floats:
        """Each column's inclusion probability; with more than two classes, its largest."""
        self._check_fitted()
        tables = (fit.inputs["inclusion"].to_series() for fit in self._fits)
        names = self._fits[0].state.data.layouts[0].encoder.inputs
        return np.max([each.reindex(names, fill_value=0.0) for each in tables], axis=0)

    @property
    def _fits(self) -> list[Selection]:
        fits = self.selection_
        return list(fits.values()) if isinstance(fits, dict) else [fits]

    def _vector(self, y: Any) -> Any:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        return column_or_1d(y, warn=True)

    def _remember_levels(self, X: Any, weights: Any) -> None:
        self._seen = None
        if hasattr(X, "columns"):
            weights = np.broadcast_to(1.0 if weights is None else weights, len(X))
            self._seen = SeenLevels.of(as_frame(X, "X"), weights)

    def _predicted(self, X: Any, predict: Callable[[Any], Floats]) -> Floats:
        """A fold of cross-validation may lack a level, so a new one is no error."""
        table = self._table(X)
        if self._seen is None or not hasattr(table, "columns"):
            return _complete(predict(table))
        return _complete(self._seen.predict(as_frame(table, "X"), predict))

    def _select(self, X: Any, values: Any, y: Any, weights: Any) -> Selection:
        """Rows are matched by position, and the summary gives y's name."""
        index = X.index if isinstance(X, pd.DataFrame) and len(X) == len(values) else None
        named = pd.Series(values, index, name=getattr(y, "name", None) or None, copy=False)
        return self._run(select, X, named, sample_weight=weights)


@dataclass(repr=False, eq=False)
class MDLRegressor(RegressorMixin, _Supervised):
    """Regression by the weighted average of a list of models.

    The parameters are those of `mdlprior.select`.

    Attributes
    ----------
    selection_ : Selection
        The whole result.
    """

    _: KW_ONLY
    distortion: str | Loss | Distortion = "gaussian"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Weigh the models. `sample_weight` holds frequencies."""
        values, table, weights = self._vector(y), self._table(X, True), _weights(sample_weight)
        if isinstance(y, pd.Series | pd.DataFrame | pd.Categorical):
            check_not_categorical(as_series(y, "y"), "y")
        self.selection_ = self._select(table, values, y, weights)
        self._remember_levels(table, weights)
        return self

    def predict(self, X: Any) -> Floats:
        """The average of the models' predictions."""
        return self._predicted(X, lambda table: self._fits[0].predict(table))


@dataclass(repr=False, eq=False)
class MDLClassifier(ClassifierMixin, _Supervised):
    """Classification by the weighted average of a list of models.

    The parameters are those of `mdlprior.select`. `distortion` is `"logistic"` or `"zero-one"`.

    Attributes
    ----------
    selection_ : Selection or dict
        The whole result. With more than two classes, each is set against the rest, and this maps
        each class to its result.
    classes_ : ndarray
        The classes that have any weight, in sorted order.
    """

    _: KW_ONLY
    distortion: str = "logistic"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Weigh the models. `sample_weight` holds frequencies."""
        check_option("distortion", self.distortion, ["logistic", "zero-one"])
        labels, table, weights = self._vector(y), self._table(X, True), _weights(sample_weight)
        if pd.isna(labels).any():
            raise ValueError(_MISSING)
        check_classification_targets(labels)
        is_weighed = np.shape(weights) == labels.shape and weights.any()
        classes = np.unique(labels[weights != 0] if is_weighed else labels)
        if len(classes) < 2:
            raise ValueError(f"y has only 1 class, {classes.tolist()}, and at least 2 are needed.")

        def against_the_rest(label: Any) -> Selection:
            names = [classes.tolist()[0] if len(classes) == 2 else f"not {label}", label]
            values = pd.Categorical.from_codes((labels == label).astype(int), names)
            return self._select(table, values, y, weights)

        if len(classes) == 2:
            self.selection_ = against_the_rest(classes.tolist()[1])
        else:
            self.selection_ = {label: against_the_rest(label) for label in classes.tolist()}
        self.classes_ = classes
        self._remember_levels(table, weights)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, or under zero-one loss its share of the vote."""
        return self._predicted(X, self._chances)

    def _chances(self, table: Any) -> Floats:
        chances = np.array([fit.predict(table) for fit in self._fits]).T
        if len(self.classes_) == 2:
            return np.hstack([1 - chances, chances])
        chances += 1e-300
        return chances / chances.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> Any:
        """The likeliest class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


@dataclass(repr=False, eq=False)
class MDLDensity(DensityMixin, _MDLEstimator):
    """Density estimation by the weighted average of a list of densities.

    The parameters are those of `mdlprior.select_density`. X has a column for each variable.

    Attributes
    ----------
    selection_ : DensitySelection
        The whole result.
    """

    _: KW_ONLY
    support: Any = (None, None)
    bases: Any = "auto"
    resolution: Any = "auto"

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Weigh the densities. `sample_weight` holds frequencies, and y is ignored."""
        table, weights = self._table(X, True), _weights(sample_weight)
        self.selection_ = self._run(select_density, table, sample_weight=weights)
        return self

    def score_samples(self, X: Any) -> Floats:
        """The log density at each row."""
        table = self._table(X)
        return _complete(np.ravel(self.selection_.logpdf(table)))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The total log density, with each row as often as its weight says."""
        scores = self.score_samples(X)
        if sample_weight is None:
            return float(scores.sum())
        weights = column_or_1d(sample_weight, dtype=float)
        check_consistent_length(scores, weights)
        return float(weights[weights != 0] @ scores[weights != 0])  # A score may be −∞.

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Floats:
        """New rows from the estimate."""
        self._check_fitted()
        return self.selection_.rvs(n_samples, _seed_from(random_state)).reshape(n_samples, -1)


def _seed_from(random_state: int | np.random.RandomState | None) -> int:
    return int(check_random_state(random_state).randint(2**31))


def _weights(sample_weight: Any) -> Any:
    """Frequencies without any index, since rows are matched by position.

    Boosting passes weights that sum to 1, and a fold of such weights sums to less. Those are scaled
    to a mean of 1, over the rows that have any weight.
    """
    if sample_weight is None or np.isscalar(sample_weight):
        return sample_weight
    weights = check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must have one dimension, not shape {weights.shape}.")
    if 0 < (total := weights.sum()) < 1 + SHARES_ROUNDING:
        return weights * (np.count_nonzero(weights) / total)
    return weights


def _complete(values: Floats) -> Floats:
    if np.isnan(values).any():
        raise ValueError(_MISSING)
    return values

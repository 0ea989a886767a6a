"""The fitted numbers of any list whose models are linear in some columns."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from mdlprior.data.encoder import NewRows
from mdlprior.fitting.gaussian.posterior import StudentPosteriors
from mdlprior.fitting.newton.posterior import NormalPosteriors
from mdlprior.fitting.posterior import Moments, Posteriors
from mdlprior.fitting.problem import LinearFunction
from mdlprior.lists.predictor import DrawBatch, Features, Posterior, Predictor, Spread
from mdlprior.results.datatree import BLOCK_CELLS
from mdlprior.results.student import stretch
from mdlprior.runtime.arrays import PAD, Floats, Ints, slices, spread_out
from mdlprior.storage.group import Group

_CACHED_CELLS = 2**17  # A block of 1 MB stays in the cache.
_POSTERIORS: dict[str, type[Posteriors]] = {
    each.kind: each for each in (StudentPosteriors, NormalPosteriors)
}


@dataclass(frozen=True)
class LinearPredictor(Predictor):
    """In standard units."""

    columns: Ints
    slopes: Floats
    """Over (function, column)."""
    intercepts: Floats

    kind = "linear"

    @classmethod
    def of_one(cls, features: Features, share: float, function: LinearFunction) -> LinearPredictor:
        columns, slopes, intercept, _ = function
        return cls(features, share, np.ones(1), columns, slopes[None], np.array([intercept]))

    @property
    def block_rows(self) -> int:
        return max(_CACHED_CELLS // (len(self.features.kept) + len(self.weights)), 32)

    @cached_property
    def _in_users_units(self) -> tuple[Floats, Floats]:
        _, norms, centre, unit = self.features.scales
        return self.slopes * (unit / norms[self.columns]), centre + unit * self.intercepts[:, None]

    def values(self, rows: NewRows, block: slice) -> Floats:
        (slopes, intercepts), centred = self._in_users_units, self.features.centred(rows, block)
        f = slopes @ (centred if len(self.columns) == len(centred) else centred[self.columns])
        f += intercepts
        return f.clip(*self.features.band, out=f) if self.features.basis else f

    def saved(self) -> Group:
        own = {"slope": ("member slot", self.slopes), "intercept": ("member", self.intercepts)}
        return super().saved().add(column_index=("slot", self.columns), **own)

    @classmethod
    def loaded(cls, group: Group, features: Features) -> LinearPredictor:
        columns = group.indices("column_index", "slot", len(features.column_names))
        own = group.floats("slope", "member slot"), group.floats("intercept", "member")
        return cls(*cls.shared_fields(group, features), columns, *own)


@dataclass(frozen=True)
class LinearPosterior(Posterior):
    models: Ints
    batch: Posteriors
    n: float
    noises: Floats
    """What each model adds to the variance of its slopes' part of f."""
    moments: Moments | None
    """The whole list's, if they are known. The models' mixture is then matched to them."""

    kind = "linear"

    @property
    def dofs(self) -> Floats:
        return self.batch.dof

    @property
    def cells(self) -> int:
        return self.batch.places.size + len(self.features.column_names)

    def spread(self, rows: NewRows, block: slice, centre: float, unit: float) -> Spread:
        scales = self.features.scales
        points = self.features.centred(rows, block) / scales.norms[:, None]
        means, variances = self.batch.at(points)
        variances += self.noises[:, None]
        middle, factor = self.weights @ means, scales.unit / unit
        means -= middle
        widening = np.full(len(middle), factor)
        if (moments := self.moments) is not None:
            middle = moments.mean[:-1] @ points
            if moments.spread.ndim == 2:
                exact = np.einsum("cp,cp->p", moments.spread[:-1, :-1] @ points, points)
                widening *= stretch(exact + moments.noise, self.weights @ (means**2 + variances))
        means *= widening
        means += middle * factor + (scales.centre - centre) / unit
        variances *= widening**2
        if self.features.basis:
            low, high = (np.array(self.features.band) - centre) / unit
            means = means.clip(low, high)
            variances = np.minimum(variances, (high - low) ** 2 + factor**2 * self.noises[:, None])
        return Spread(means, variances, variances * self.batch.t_scale)

    def draw(self, count: int, rng: np.random.Generator) -> list[DrawBatch]:
        picks, batches = np.sort(rng.choice(len(self.weights), count, p=self.weights)), []
        for block in slices(count, BLOCK_CELLS // self.batch.places.shape[1]):
            slopes, intercepts, sigmas = self.batch.draw(picks[block], self.n, rng)
            sigmas = None if sigmas is None else sigmas * self.features.scales.unit
            numbers = self.batch.places[picks[block], :-1], slopes, intercepts
            values = partial(self._values, *numbers)
            batches.append(DrawBatch(self.models[picks[block]], *numbers, sigmas, values))
        return batches

    def _values(
        self, columns: Ints, slopes: Floats, intercepts: Floats, rows: NewRows, block: slice
    ) -> Floats:
        used, dense = spread_out(columns, slopes)
        x = self.features.centred(rows, block)[used]
        return dense / self.features.scales.norms[used] @ x + intercepts[:, None]

    def saved(self) -> Group:
        group = (
            super()
            .saved()
            .add(
                n=self.n,
                term_index=("member term_slot", self.models),
                column_index=("member slot", self.batch.places[:, :-1]),
                added_variance=("member", self.noises),
                distribution=self.batch.kind,
                parameters=self.batch.saved(),
            )
        )
        if self.moments is None:
            return group
        mean, spread, noise = self.moments
        group.add(mean_slope=("column", mean[:-1]), mean_added_variance=noise)
        return group.add(
            covariance=("column other", spread[:-1, :-1]) if spread.ndim == 2 else None
        )

    @classmethod
    def loaded(cls, group: Group, features: Features) -> LinearPosterior:
        (means, norms, *_), size, moments = features.scales, len(features.column_names), None
        models = group.indices("term_index", "member term_slot", len(features.term_names), PAD)
        columns = group.padded("column_index", "member slot", size)
        kind = _POSTERIORS[group.text("distribution")]
        batch = kind.loaded(group["parameters"], columns, -means / norms)
        if "mean_slope" in group:
            mean, spread = group.floats("mean_slope", "column", column=size), np.empty(0)
            if "covariance" in group:
                spread = np.pad(group.floats("covariance", "column other", other=size), (0, 1))
            moments = Moments(np.append(mean, 0), spread, group.number("mean_added_variance"))
        own = group.number("n"), group.floats("added_variance", "member"), moments
        return cls(*cls.shared_fields(group, features), models, batch, *own)

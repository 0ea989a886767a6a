"""Normal posteriors, about the modes that Newton's method finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mdlprior.codes.predictor import LOG_SIGMA_SD
from mdlprior.fitting.newton.rows import INTERCEPT, LOG_SIGMA, SLOPES
from mdlprior.fitting.posterior import Posteriors, correlated, with_origin
from mdlprior.fitting.problem import Scales
from mdlprior.runtime.arrays import PAD, Floats, Ints, lookup, stack
from mdlprior.storage.group import Group

_NORMAL_DOF = 1e9  # With so many, the code for Student's t serves for the normal.


@dataclass(frozen=True)
class NormalPosteriors(Posteriors):
    places: Ints
    dof: Floats
    params: Floats
    roots: Floats
    """Over (model, basis vector, parameter): each covariance is rootᵀ·root."""
    origin: Floats
    has_sigma: bool

    kind = "normal"
    t_scale = 1.0

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        columns = stack([each.places[:, :-1] for each in batches])
        places = with_origin(columns, batches[0].places[0, -1])
        dof, params, roots, origin = (
            stack([getattr(each, name) for each in batches], fill=0)
            for name in ("dof", "params", "roots", "origin")
        )
        return cls(places, dof, params, roots, origin, batches[0].has_sigma)

    def saved(self) -> Group:
        return Group.of(
            mode=("member parameter", self.params),
            covariance_root=("member basis parameter", self.roots),
            has_sigma=self.has_sigma,
        )

    @classmethod
    def loaded(cls, group: Group, columns: Ints, origin: Floats) -> Self:
        count, width = columns.shape
        params = group.defined("mode", "member parameter", member=count, parameter=SLOPES + width)
        roots = group.defined("covariance_root", "member basis parameter")
        scales = Scales(-origin, np.ones(len(origin)))
        return cls.of(columns, params, roots, scales, bool(group.number("has_sigma")))

    @classmethod
    def of(
        cls, columns: Ints, params: Floats, roots: Floats, scales: Scales, has_sigma: bool
    ) -> Self:
        places = with_origin(columns, len(scales.means))
        origin = lookup(-scales.means / scales.norms, columns)
        return cls(places, np.full(len(columns), _NORMAL_DOF), params, roots, origin, has_sigma)

    @classmethod
    def of_points(
        cls, columns: Ints, params: Floats, blur: float, scales: Scales, has_sigma: bool = False
    ) -> NormalPosteriors:
        """Single points. A slight blur lets them pass through the code for quantiles."""
        is_used = np.column_stack([np.ones((len(columns), SLOPES)), columns != PAD])
        return cls.of(columns, params, blur * is_used[:, None, :], scales, has_sigma)

    @property
    def intercepts(self) -> Floats:
        return self.params[:, INTERCEPT]

    @property
    def sigmas(self) -> Floats | None:
        return np.exp(self.params[:, LOG_SIGMA]) if self.has_sigma else None

    def coefficients(self) -> tuple[Floats, Floats]:
        slopes, roots = self.params[:, SLOPES:], self.roots[..., SLOPES:]
        mean, variance = self._along(self.origin[..., None])
        variances = np.einsum("kbc,kbc->kc", roots, roots)
        return np.hstack([slopes, mean]), np.hstack([variances, variance])

    def at(self, points: Floats) -> tuple[Floats, Floats]:
        return self._along(points[self.places[:, :-1]])

    def _along(self, x: Floats) -> tuple[Floats, Floats]:
        means = (self.params[:, None, SLOPES:] @ x)[:, 0] + self.intercepts[:, None]
        rotated = self.roots[..., SLOPES:] @ x + self.roots[..., INTERCEPT, None]
        return means, np.einsum("kbp,kbp->kp", rotated, rotated)

    def draw(
        self, rows: Ints, n: float, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Floats | None]:
        noise = rng.standard_normal((len(rows), self.roots.shape[1]))
        steps = correlated(noise, self.roots, rows)
        # Where σ is at its limit of 0, as for counts with no extra spread, Wald's sd is boundless.
        steps[:, LOG_SIGMA].clip(-LOG_SIGMA_SD, LOG_SIGMA_SD, out=steps[:, LOG_SIGMA])
        params = self.params[rows] + steps
        sigmas = np.exp(params[:, LOG_SIGMA]) if self.has_sigma else None
        return params[:, SLOPES:], params[:, INTERCEPT], sigmas

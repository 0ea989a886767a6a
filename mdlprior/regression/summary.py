"""What the summary of a regression says."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mdlprior.criteria import Criterion
from mdlprior.data.table import Table
from mdlprior.data.variables import Variables
from mdlprior.distortions.loss import FittedValues, Loss
from mdlprior.fitting.newton.regression import NO_COLUMNS
from mdlprior.fitting.newton.rows import Rows
from mdlprior.fitting.newton.sums import Objective
from mdlprior.fitting.problem import Scales
from mdlprior.messages import counted, quoted
from mdlprior.regression.union import RegressionUnion
from mdlprior.results import listings
from mdlprior.results.document import Document, TextTable
from mdlprior.results.estimates import Model
from mdlprior.results.fit import Fit
from mdlprior.results.summary import notation, rows_used, weight_of_best

_MOST_NAMED = 6  # More of a series' terms would not fit on a line or two.


@dataclass(frozen=True)
class Summary:
    fit: Fit[RegressionUnion, Any]
    union: RegressionUnion
    criterion: Criterion
    best: Model
    layout: Table
    left_out: list[str]
    size_cap: int | None

    @property
    def has_curves(self) -> bool:
        return any(each.is_curved for each in self.union.components)

    @property
    def is_fixed(self) -> bool:
        return all(each.is_fixed for each in self.union.components)

    def document(self) -> Document:
        layout, components = self.layout, self.union.components
        offset = " with an offset" if layout.encoder.has_offset else ""
        event = f" = {layout.classes[-1]}" if layout.classes else ""
        searches = [
            f"{each.family.capitalize()}: " * (len(components) > 1) + each.search_sentence()
            for each in components
        ]
        blocks = [
            " ".join([self._data(), *searches, self._prior()]).strip(),
            *next(filter(None, (each.overlaps() for each in components)), []),
            *self._cautions(),
            *self._best(),
            *self._hedge(),
        ]
        title = f"{self.fit.loss.title} of {layout.response_name}{event}{offset}"
        return Document(
            f"{title}, with models weighed by {self.criterion.title}", [*blocks, *self._tables()]
        )

    def _data(self) -> str:
        fit = self.fit
        count, noun = (
            len(self.union.term_names.names),
            "function" if self.is_fixed else "candidate term",
        )
        if self.has_curves:
            count, noun = fit.inputs.sizes["input"], "input"
        left_out = f" Left out as empty, constant or redundant: {quoted(self.left_out)}."
        rows = rows_used(fit.n_obs, fit.n, fit.n_dropped)
        return f"{rows} and {counted(count, noun)}.{left_out * bool(self.left_out)}"

    def _prior(self) -> str:
        criterion, prior = self.criterion, self.criterion.prior
        lam = f" λ = {criterion.lam:.4g}." * (criterion.lam != 1 and criterion.codes_parameters)
        if "linear" not in self.union.family_names:
            return lam.strip()
        models = prior.models if isinstance(prior.models, str) else "term by term"
        if not criterion.codes_parameters:
            return f"Model prior: {models}."
        g = "a mixture of g-priors" if prior.g == "mixture" else f"g = {prior.g:g}"
        return f"Model prior: {models}. Coefficient prior: {g}.{lam}"

    def _cautions(self) -> list[str]:
        criterion, loss = self.criterion, self.fit.loss
        if self.size_cap is not None:
            advice = "" if self.has_curves else " Linear(max_terms=...) sets another cap."
            return [
                f"{criterion.title} breaks down as a fit nears interpolation, so models were "
                f"capped at {counted(self.size_cap, 'column')}.{advice}"
            ]
        if loss.width is None or not criterion.codes_parameters:
            return []
        formula = "L + λ√(C/n)" if criterion.uses_root else "L + λC/n"
        text = f"The criterion is {formula}, for mean loss L and code length C."
        if criterion.lam >= loss.default_lam:
            text += " Its λ guards against the worst data, so it admits only strong effects."
        return [text]

    def _best(self) -> list[str]:
        (component, model), models, loss = self.union.best, self.fit.models, self.fit.loss
        weight, label = float(models["weight"][0]), models["label"].values[0]
        if self.has_curves and len(self.best.terms) > _MOST_NAMED:
            label = f"{len(self.best.terms)} terms of the {models['family'].values[0]} family"
        if (unexplained := component.unexplained(model)) is None:
            values = component.fitted(model)
            quality, remarks = _quality(loss, values), loss.remarks(values)
        else:
            exact = ". The fit is exact: only rounding error is left."
            quality, remarks = f", and R² = {1 - unexplained:.3f}." if unexplained else exact, []
        advice = " No model dominates, so predict with the average." if weight < 0.5 else ""
        return [
            weight_of_best(label, weight) + quality + advice,
            *remarks,
            *component.remarks(model),
        ]

    def _hedge(self) -> list[str]:
        pairs = self.union.weighty
        share = sum(share for share, each in pairs if each.found.problem.temperature > 1)
        text = f"A network's weight is rough, so predictions hedge, and give networks {share:.0%}."
        return [text] if 0.005 < share < 0.995 else []

    def _tables(self) -> list[str | TextTable]:
        fit, blocks = self.fit, list[str | TextTable]()
        if len(self.union.components) > 1:
            caption = "Families. A model that is in several counts under the simplest."
            blocks.append(listings.of_shares(caption, fit.families["weight"]))
        if self.has_curves:
            caption = "Inputs. Inclusion is the weight of the models that use an input at all."
            return [
                *blocks,
                listings.of_shares(caption, fit.inputs["inclusion"]),
                *self._equation(),
            ]
        blocks.append(listings.of_models(fit.loss.is_likelihood, "terms", fit.models))
        if not self.is_fixed:
            tables = fit.models, fit.terms, fit.coefficients
            blocks += listings.of_terms(self.union.term_columns, fit.loss.meaning, *tables)
        return blocks

    def _equation(self) -> list[str]:
        if sentence := self.union.best[0].equation_sentence(self.best):
            return [sentence]
        legend = " ".join([*notation(self.best.equation), self.fit.loss.meaning]).strip()
        return [f"The best model is f = {self.best.equation}", *filter(None, [legend])]


def _quality(loss: Loss, fit: FittedValues) -> str:
    """The end of the sentence on the best model's weight."""
    response = fit.response
    if loss.is_least_squares:
        unexplained = response.mean(((response.values - fit.f) / response.moments()[1]) ** 2)
        return f", and R² = {1 - unexplained:.3f}."
    nothing = Variables([], [], len(fit.f)), np.empty(0, bool), Scales(np.empty(0), np.empty(0))
    rows = Rows.of(*nothing, response._replace(offset=fit.f))
    params = np.array([[[np.log(fit.sigma or 1), 0]]])
    total = Objective(rows, loss.point_formula).losses(NO_COLUMNS, params)[0, 0]
    mean = (total + loss.constant(response)) / response.weights.sum()
    sigma = "" if fit.sigma is None else f", with {loss.sigma_name} = {fit.sigma:.3g}"
    return f", and its {loss.mean_name} is {mean:.4g}{sigma}."

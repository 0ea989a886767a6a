"""A regression's part of a file. `docs/format.md` describes each variable."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from mdlprior.data.observed import Observed
from mdlprior.data.saving import (
    UserCode,
    loaded_layout,
    loaded_rows,
    read_again,
    saved_layout,
    saved_rows,
)
from mdlprior.data.table import Table
from mdlprior.distortions import Binomial, Loss
from mdlprior.fitting.reduction import Reduction, reduce_table
from mdlprior.lists.linear.predictor import LinearPosterior, LinearPredictor
from mdlprior.lists.network.diagram import NetworkDiagram
from mdlprior.lists.network.predictor import NetworkPosterior, NetworkPredictor
from mdlprior.lists.predictor import Estimator, Features, Numbers, Posterior, Predictor
from mdlprior.lists.series.basis import SeriesBasis
from mdlprior.messages import quoted
from mdlprior.regression.fit import POSTERIOR_MODELS, USES, RegressionData, RegressionFit
from mdlprior.regression.options import RegressionOptions
from mdlprior.regression.training import prepared
from mdlprior.results.estimates import GridPoint, Model, loaded_model, saved_model
from mdlprior.runtime.arrays import Floats
from mdlprior.storage.group import Group

_PREDICTORS: dict[str, type[Predictor]] = {
    each.kind: each for each in (LinearPredictor, NetworkPredictor)
}
_POSTERIORS: dict[str, type[Posterior]] = {
    each.kind: each for each in (LinearPosterior, NetworkPosterior)
}
_MOMENTS = "mean", "sd", "correlation with the response"
# In sds. It passes the rounding of another order of rows, and not one sd's change in 100,000 rows.
_TOLERANCE = 1e-6


def saved(fit: RegressionFit, has_rows: bool) -> Group:
    rows = fit.observed.tables if has_rows else []  # If there are none, say so before any work.
    lists, layouts, moments = fit.features, fit.data.layouts, _known_moments(fit)
    encoders = [id(each.encoder) for each in layouts]
    tables = [
        saved_layout(each, fit.n_obs).add(
            moments=("moment response_or_column", moments[i]),
            rows=saved_rows(rows[i]) if has_rows else None,
        )
        if (first := encoders.index(encoders[i])) == i
        else Group.of(same_as=first)
        for i, each in enumerate(layouts)
    ]

    def by_list(numbers: list[Predictor] | list[Posterior]) -> list[Group]:
        # Under BIC or AIC, the grid point comes from the same lists in another selection.
        own = lists if numbers[0].features in lists else fit.under("mdl").features
        return [each.saved().add(list=own.index(each.features)) for each in numbers]

    def estimator(use: str) -> Group:
        if use == "quantized" and (reason := _why_no_grid_point(fit)):
            return Group.of(absent=reason)
        predictors, sigma, model = fit.estimator(use)
        return Group.of(
            parts=by_list(predictors), sigma=sigma, function=model and saved_model(model)
        )

    return fit.saved().add(
        tables=tables,
        lists=[each.saved().add(table=encoders.index(id(each.encoder))) for each in lists],
        estimators=Group.of(**{use: estimator(use) for use in USES}),
        posteriors=Group.of(**{kind: by_list(fit.posterior(kind)) for kind in POSTERIOR_MODELS}),
        size_cap=fit.size_cap,
        columns=Group.of(sd=("column", fit.column_sds)),
        scatter=None if fit.scatter is None else Group.of(value=("quantile", fit.scatter)),
        network=fit.diagram and fit.diagram.saved(),
    )


def _why_no_grid_point(fit: RegressionFit) -> str | None:
    """Under BIC or AIC it needs a search by description length, which may be refused."""
    if "quantized" in fit.estimators.keys() | fit.absent.keys():
        return fit.absent.get("quantized")
    try:
        fit.under("mdl")
    except ValueError as refusal:
        return (
            "The saved result has no quantized estimator. That needs the same selection with "
            f"criterion='mdl', which was refused: {refusal}"
        )
    return None


def loaded(root: Group, options: RegressionOptions, loss: Loss, own: UserCode) -> RegressionFit:
    n_obs, groups = int(root.number("n_obs")), root.numbered("tables")

    @cache
    def table(i: int) -> tuple[Table, Floats, Table | None]:
        group = groups[i]
        layout = loaded_layout(group, int(root.number("n_dropped")), own)
        sizes = {"moment": len(_MOMENTS), "response_or_column": 1 + len(layout.terms.column_names)}
        rows = loaded_rows(group["rows"], layout, n_obs) if "rows" in group else None
        return layout, group.floats("moments", "moment response_or_column", **sizes), rows

    places = (int(each.attrs.get("same_as", i)) for i, each in enumerate(groups))
    layouts, moments, tables = map(list, zip(*map(table, places), strict=True))
    observed = Observed.sharing(tables if all(tables) else [], moments)
    fit = RegressionFit(RegressionData(layouts, observed, loss, root.number("n"), n_obs), options)
    _restore(fit, root)
    return fit


def _restore(fit: RegressionFit, root: Group) -> None:
    fit.restore(root)
    fit.features = lists = [_features(each, fit) for each in root.numbered("lists")]

    def by_list[Kind: Numbers](kinds: dict[str, type[Kind]], groups: list[Group]) -> list[Kind]:
        if not groups:
            raise ValueError("An estimate has no parts.")
        return [
            kinds[each.text("kind")].loaded(each, lists[int(each.number("list"))])
            for each in groups
        ]

    for use in USES:
        if "absent" in (group := root["estimators"][use]):
            fit.absent[use] = group.text("absent")
            continue
        model: Model | None = None
        if use == "quantized":
            model = loaded_model(GridPoint, group["function"], sigma=None, sigma_index=None)
        elif use == "map":
            model = loaded_model(Model, group["function"], sigma=None)
        predictors = by_list(_PREDICTORS, group.numbered("parts"))
        fit.estimators[use] = Estimator(predictors, group.optional("sigma"), model)
    for kind in POSTERIOR_MODELS:
        fit.posteriors[kind] = by_list(_POSTERIORS, root["posteriors"].numbered(kind))
    fit.size_cap = int(root.number("size_cap")) if "size_cap" in root else None
    fit.column_sds = root["columns"].floats("sd", "column")
    fit.scatter = root["scatter"].defined("value", "quantile") if "scatter" in root else None
    fit.diagram = NetworkDiagram.loaded(root["network"]) if "network" in root else None


def _features(group: Group, fit: RegressionFit) -> Features:
    layout, basis = fit.data.layouts[int(group.number("table"))], None
    width = group.sizes["design_column"]
    fits = width == len(layout.terms.column_names)
    if "basis" in group:
        basis = SeriesBasis.loaded(group["basis"], width)
        fits = basis.n_axes == len(layout.columns.names)
    if not fits:
        raise ValueError("A list does not have the columns of its table.")
    return Features.loaded(group, layout.encoder, basis)


def supply_rows(fit: RegressionFit, data: Any, own: UserCode) -> None:
    """Give a loaded result the user's rows, if they are those that it was fitted to."""
    known, workers = _known_moments(fit), fit.options.request.workers
    tables = read_again(data, fit.data.layouts, own)
    differ = "data does not hold the training rows"
    if (count := len(tables[0].response)) != fit.n_obs:
        raise ValueError(
            f"{differ}: it has {count:,} complete rows, and the fit had {fit.n_obs:,}."
        )
    if abs((n := tables[0].n) - fit.n) > _TOLERANCE * fit.n / count:
        raise ValueError(f"{differ}: its weights sum to {n:.10g}, and the fit's to {fit.n:.10g}.")
    tables = prepared(tables, fit.loss if tables[0].trials is None else Binomial("trials"))[0]
    for table, old in zip(tables, known, strict=True):
        new = _moments(reduce_table(table, workers))
        scale = old[1] + _TOLERANCE * np.abs(old[0])  # A large mean leaves rounding of its own.
        is_off = np.abs(new - old) > _TOLERANCE * np.array([scale, scale, np.ones(len(scale))])
        for name, flags, found, expected in zip(_MOMENTS, is_off, new, old, strict=True):
            if len(places := np.flatnonzero(flags)):
                less = "" if table.offset is None else " less the offset"
                names = np.array([table.response_name + less, *table.terms.column_names])[places]
                raise ValueError(
                    f"{differ}: it differs in the {name} of {quoted(names)}. For the first, that "
                    f"is {found[places[0]]:.9g}, and was {expected[places[0]]:.9g}."
                )
    fit.observed = replace(Observed.of(tables), moments=known)
    fit.data = fit.data._replace(observed=fit.observed)


def _known_moments(fit: RegressionFit) -> list[Floats]:
    """For each list's table, with NaN for those that can no longer be had."""
    if fit.observed.moments is not None:
        return fit.observed.moments
    known: dict[int, Floats] = {}
    for i, layout in enumerate(fit.data.layouts):
        if id(layout.encoder) in known:
            continue
        values = np.full((len(_MOMENTS), 1 + len(layout.terms.column_names)), np.nan)
        designs = (each for each in fit.training.designs if each.encoder is layout.encoder)
        if pair := next(((each.kept, each.linear) for each in designs if each.linear), None):
            values[:, np.append(True, pair[0])] = _moments(pair[1])
        elif fit.observed.is_held:
            values = _moments(reduce_table(fit.observed.tables[i], fit.options.request.workers))
        known[id(layout.encoder)] = values
    return [known[id(each.encoder)] for each in fit.data.layouts]


def _moments(data: Reduction) -> Floats:
    """Over (moment, the response and then each column). The order of the rows leaves them alone."""
    sds = np.append(data.response_norm, data.norms) / np.sqrt(data.n)
    correlations = np.append(np.nan, data.correlations)
    return np.array([np.append(data.response_mean, data.means), sds, correlations])

"""A regression's part of a file. `docs/format.md` describes each variable."""

from contextlib import suppress

from mdlprior.lists.linear.predictor import LinearPosterior, LinearPredictor
from mdlprior.lists.network.diagram import NetworkDiagram
from mdlprior.lists.network.predictor import NetworkPosterior, NetworkPredictor
from mdlprior.lists.predictor import Estimator, Features, Numbers, Posterior, Predictor
from mdlprior.lists.series.basis import SeriesBasis
from mdlprior.regression.fit import POSTERIOR_MODELS, USES, RegressionFit
from mdlprior.results.estimates import GridPoint, Model, loaded_model, saved_model
from mdlprior.storage.group import Group

_PREDICTORS: dict[str, type[Predictor]] = {
    each.kind: each for each in (LinearPredictor, NetworkPredictor)
}
_POSTERIORS: dict[str, type[Posterior]] = {
    each.kind: each for each in (LinearPosterior, NetworkPosterior)
}


def saved(fit: RegressionFit, has_rows: bool) -> Group:
    lists, encoders = fit.features, [each.encoder for each in fit.data.layouts]

    def by_list(numbers: list[Predictor] | list[Posterior]) -> list[Group]:
        return [each.saved().add(list=lists.index(each.features)) for each in numbers]

    estimators = Group()
    for use in USES:
        with suppress(ValueError):  # Too few rows for description lengths, or no rows for them.
            predictors, sigma, model = fit.estimator(use)
            own = Group.of(
                parts=by_list(predictors), sigma=sigma, model=model and saved_model(model)
            )
            estimators.add(**{use: own})
    return fit.saved().add(
        lists=[
            each.saved().add(table=[*map(id, encoders)].index(id(each.encoder))) for each in lists
        ],
        estimators=estimators,
        posteriors=Group.of(**{kind: by_list(fit.posterior(kind)) for kind in POSTERIOR_MODELS}),
        size_cap=fit.size_cap,
        columns=Group.of(sd=("column", fit.column_sds)),
        scatter=None if fit.scatter is None else Group.of(value=("quantile", fit.scatter)),
        network=fit.diagram and fit.diagram.saved(),
    )


def restore(fit: RegressionFit, root: Group) -> None:
    fit.restore(root)
    fit.features = lists = [_features(each, fit) for each in root.numbered("lists")]

    def by_list[Kind: Numbers](kinds: dict[str, type[Kind]], groups: list[Group]) -> list[Kind]:
        return [
            kinds[each.text("kind")].loaded(each, lists[int(each.number("list"))])
            for each in groups
        ]

    for use, group in root["estimators"].groups.items():
        model: Model | None = None
        if "model" in group and use == "quantized":
            model = loaded_model(GridPoint, group["model"], sigma=None, sigma_index=None)
        elif "model" in group:
            model = loaded_model(Model, group["model"], sigma=None)
        predictors = by_list(_PREDICTORS, group.numbered("parts"))
        fit.estimators[use] = Estimator(predictors, group.optional("sigma"), model)
    for kind in POSTERIOR_MODELS:
        fit.posteriors[kind] = by_list(_POSTERIORS, root["posteriors"].numbered(kind))
    fit.size_cap = int(root.number("size_cap")) if "size_cap" in root else None
    fit.column_sds = root["columns"].floats("sd", "column")
    fit.scatter = root["scatter"].floats("value", "quantile") if "scatter" in root else None
    fit.diagram = NetworkDiagram.loaded(root["network"]) if "network" in root else None


def _features(group: Group, fit: RegressionFit) -> Features:
    encoder, basis = fit.data.layouts[int(group.number("table"))].encoder, None
    if "basis" in group:
        basis = SeriesBasis.loaded(group["basis"], group.sizes["design_column"])
    return Features.loaded(group, encoder, basis)

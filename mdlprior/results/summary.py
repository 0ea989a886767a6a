"""What the summary of a selection says."""

import math
from typing import NamedTuple

import numpy as np
import xarray as xr

from mdlprior.codes.prior import Prior
from mdlprior.data.terms import Terms
from mdlprior.distortions.loss import Loss
from mdlprior.messages import counted, quoted
from mdlprior.results.document import Cell, Document, Share, Table
from mdlprior.search.findings import SearchReport, readable

_MOST_MODELS = 5
_MOST_TERMS = 30
_MOST_COLUMNS = 6
_CRITERIA = {"mdl": "description length (MDL)", "bic": "BIC", "aic": "AIC"}


class Facts(NamedTuple):
    """What the summary needs beyond the tables."""

    loss: Loss
    response: str
    event: object
    has_offset: bool
    criterion: str
    prior: Prior | None
    """None for fixed functions, which bring their own code."""
    lam: float
    n: float
    n_obs: int
    n_dropped: int
    terms: Terms
    search: SearchReport
    size_cap: int | None
    quality: str
    """The end of the sentence on the best model's weight."""
    remarks: list[str]


def summarise(
    facts: Facts, models: xr.Dataset, terms: xr.Dataset, coefficients: xr.Dataset
) -> Document:
    offset = " with an offset" if facts.has_offset else ""
    event = "" if facts.event is None else f" = {facts.event}"
    title = f"{facts.loss.title} of {facts.response}{event}{offset}, with models weighed by "
    blocks: list[str | Table] = [
        f"{_data(facts)} {_search(facts)} {_prior(facts)}".strip(),
        *_cap(facts),
        *_caution(facts),
        _best(facts, models),
        *facts.remarks,
        _models(facts, models),
        *(_terms(facts, models, terms, coefficients) if facts.prior else []),
    ]
    return Document(title + _CRITERIA[facts.criterion], blocks)


def _data(facts: Facts) -> str:
    text = counted(facts.n_obs, "row")
    if facts.n != facts.n_obs:
        text += f" with total weight {facts.n:,.10g}"
    if facts.n_dropped:
        text += f" ({facts.n_dropped:,} more dropped for missing values)"
    text += (
        f" and {counted(len(facts.terms.names), 'candidate term' if facts.prior else 'function')}."
    )
    if facts.terms.left_out:
        text += f" Left out as constant or redundant: {quoted(facts.terms.left_out)}."
    return text


def _search(facts: Facts) -> str:
    report, size = facts.search, readable(facts.search.n_models)
    if report.exact:
        models = "The one model was" if report.n_models == 1 else f"All {size} models were"
        return f"{models} weighed (exhaustive search), so the weights are exact."
    proof = "is proven the heaviest" if report.map_is_proven else "is not proven the heaviest"
    if not report.covers_list:
        how = "A greedy search" if report.method == "greedy" else "Branch and bound"
        return (
            f"{how} looked for the best of {size} models; the one it found {proof}. Weights, "
            "inclusion and averages cover only the models kept, not the whole list."
        )
    doubt = "" if report.converged else " Sampling stopped at its budget, short of its goal."
    return (
        f"The {size} models were sampled, by {report.chains} chains in {report.sweeps:,} sweeps. "
        f"Inclusion has a standard error of at most {report.max_error:.2g}, and R-hat is "
        f"{report.r_hat:.3f} (the chains agree when it is near 1).{doubt} The best model {proof}."
    )


def _cap(facts: Facts) -> list[str]:
    if facts.size_cap is None:
        return []
    return [
        f"{_CRITERIA[facts.criterion]} breaks down as a fit nears interpolation, so models were "
        f"capped at {counted(facts.size_cap, 'column')}. Linear(max_terms=...) sets another cap."
    ]


def _prior(facts: Facts) -> str:
    lam = "" if facts.lam == 1 or facts.criterion != "mdl" else f" λ = {facts.lam:.4g}."
    if facts.prior is None:
        return lam.strip()
    models = facts.prior.models if isinstance(facts.prior.models, str) else "term by term"
    if facts.criterion != "mdl":
        return f"Model prior: {models}."
    g = "a mixture of g-priors" if facts.prior.g == "mixture" else f"g = {facts.prior.g:g}"
    return f"Model prior: {models}. Coefficient prior: {g}.{lam}"


def _caution(facts: Facts) -> list[str]:
    if facts.loss.width is None or facts.criterion != "mdl":
        return []
    criterion = "L + λ√(C/n)" if facts.loss.uses_root else "L + λC/n"
    text = f"The criterion is {criterion}, for mean loss L and code length C."
    if facts.lam >= facts.loss.default_lam:
        text += " Its λ guards against the worst data, so it admits only strong effects."
    return [text]


def _best(facts: Facts, models: xr.Dataset) -> str:
    weight = float(models["weight"][0])
    text = f"Best model: {models['label'].values[0]}. It has {_percent(weight)} of the weight"
    advice = " No model dominates, so predict with the average." if weight < 0.5 else ""
    return text + facts.quality + advice


def _models(facts: Facts, models: xr.Dataset) -> Table:
    weights, bits, labels = (
        models[name].values[:_MOST_MODELS] for name in ("weight", "bits", "label")
    )
    is_likelihood = facts.loss.mean_name == Loss.mean_name
    meaning = "probability given the data" if is_likelihood else "share in the average"
    return Table(
        f"Heaviest models. Weight is a model's {meaning}. Each extra bit needed to describe the "
        "model and the data halves it.",
        ["weight", "extra bits", "terms"],
        [
            [f"{weight:.3g}" if weight < 0.001 else f"{weight:.3f}", f"{extra:,.2f}", label]
            for weight, extra, label in zip(weights, bits - bits[0], labels, strict=True)
        ],
        ">><",
    )


def _terms(
    facts: Facts, models: xr.Dataset, terms: xr.Dataset, coefficients: xr.Dataset
) -> list[str | Table]:
    layout = facts.terms
    inclusion, in_best = terms["inclusion"].values, models["includes"].values[0]
    names = coefficients["coefficient"].values
    numbers = coefficients[["estimate", "sd", "lower", "upper"]].to_dataarray().values.T
    order = np.argsort(-inclusion.round(9), kind="stable")
    rows: list[list[Cell]] = [[names[0], Share(1), "yes", *_estimates(numbers[0])]]
    for t in order[:_MOST_TERMS]:
        lead: list[Cell] = [layout.names[t], Share(inclusion[t]), "yes" if in_best[t] else ""]
        columns = layout.columns.row(t) + 1
        if len(columns) == 1:
            rows.append([names[columns[0]], *lead[1:], *_estimates(numbers[columns[0]])])
            continue
        rows.append([*lead, "", "", "", ""])
        rows += [
            [f"· {names[c]}", "", "", *_estimates(numbers[c])] for c in columns[:_MOST_COLUMNS]
        ]
        if len(columns) > _MOST_COLUMNS:
            rows.append([f"· and {len(columns) - _MOST_COLUMNS:,} more", *[""] * 6])
    table = Table(
        "Terms. Inclusion is the probability that a term belongs in the model. Estimates and 95% "
        "intervals average over the models, counting 0 where the term is out. "
        + facts.loss.meaning,
        ["term", "inclusion", "in best", "estimate", "sd", "2.5%", "97.5%"],
        rows,
        "<<<>>>>",
    )
    if len(order) <= _MOST_TERMS:
        return [table]
    rest = counted(len(order) - _MOST_TERMS, "more term")
    return [
        table,
        f"See .terms for {rest}, with inclusion up to {inclusion[order[_MOST_TERMS]]:.3f}.",
    ]


def _estimates(numbers: np.ndarray) -> list[str]:
    """An estimate, its sd and its interval, to the digits that the sd supports."""
    largest, sd = np.abs(numbers).max(), numbers[1]
    if largest == 0:
        return ["0"] * 4
    magnitude = math.floor(math.log10(largest))
    place = max(math.floor(math.log10(sd)) - 2 if sd > 0 else -math.inf, magnitude - 6)
    if -7 <= place <= 4:
        return [f"{value:z.{max(-int(place), 0)}f}" if value else "0" for value in numbers]
    digits = [int(magnitude - place) + 1, 3] + [int(magnitude - place) + 1] * 2
    return [f"{value:.{count}g}" for value, count in zip(numbers, digits, strict=True)]


def _percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.01 else f"{share:.1%}"

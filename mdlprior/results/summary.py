"""What the summary of a selection says."""

import math
from typing import NamedTuple, Protocol

import numpy as np
import xarray as xr

from mdlprior.codes.prior import Prior
from mdlprior.distortions.loss import Loss
from mdlprior.messages import counted, quoted
from mdlprior.results.document import Cell, Document, Share, Table
from mdlprior.results.estimates import Model
from mdlprior.results.union import Part, Union
from mdlprior.search.findings import readable

_MOST_MODELS = 5
_MOST_TERMS = 30
_MOST_COLUMNS = 6
_NOTATION = {
    "·h(": "h(u) is u where that is positive, and else 0.",
    "ramp(": "ramp(x, a, b) rises in a line from 0 at a to 1 at b, and is flat on both sides.",
    "clip(": "clip(x) holds a few far-out rows at the end of the others' range.",
}
_CRITERIA = {"mdl": "description length (MDL)", "bic": "BIC", "aic": "AIC"}


class Facts(NamedTuple):
    """What the summary needs beyond the tables."""

    union: Union
    loss: Loss
    response: str
    event: object
    criterion: str
    prior: Prior
    lam: float
    n_obs: int
    n_dropped: int
    left_out: list[str]
    size_cap: int | None
    best: Model
    quality: str
    """The end of the sentence on the best model's weight."""
    remarks: list[str]

    @property
    def families(self) -> set[str]:
        return {part.family for part in self.union.parts}

    @property
    def has_series(self) -> bool:
        return any(part.units.pool for part in self.union.parts)


class Tables(Protocol):
    @property
    def models(self) -> xr.Dataset: ...
    @property
    def terms(self) -> xr.Dataset: ...
    @property
    def inputs(self) -> xr.Dataset: ...
    @property
    def families(self) -> xr.Dataset: ...
    @property
    def coefficients(self) -> xr.Dataset: ...


def summarise(facts: Facts, tables: Tables) -> Document:
    parts = facts.union.parts
    offset = " with an offset" if parts[0].encoder.has_offset else ""
    event = "" if facts.event is None else f" = {facts.event}"
    title = f"{facts.loss.title} of {facts.response}{event}{offset}, with models weighed by "
    if len(parts) == 1:
        searches = [_search(parts[0])]
    else:
        searches = [f"{part.family.capitalize()}: {_search(part)}" for part in parts]
    blocks: list[str | Table] = [
        " ".join([_data(facts), *searches, _prior(facts)]).strip(),
        *_cap(facts),
        *_caution(facts),
        _best(facts, tables.models),
        *facts.remarks,
    ]
    if len(parts) > 1:
        blocks.append(
            _shares(
                "Families. A model that is in several counts under the simplest.",
                tables.families["weight"],
            )
        )
    if facts.has_series:
        caption = "Inputs. Inclusion is the weight of the models that use an input at all."
        blocks += [_shares(caption, tables.inputs["inclusion"]), *_equation(facts)]
    else:
        blocks.append(_models(facts, tables.models))
        if facts.families != {"candidates"}:
            blocks += _terms(facts, tables.models, tables.terms, tables.coefficients)
    return Document(title + _CRITERIA[facts.criterion], blocks)


def _data(facts: Facts) -> str:
    text, n = counted(facts.n_obs, "row"), facts.union.parts[0].findings.problem.n
    if n != facts.n_obs:
        text += f" with total weight {n:,.10g}"
    if facts.n_dropped:
        text += f" ({facts.n_dropped:,} more dropped for missing values)"
    if facts.has_series:
        text += f" and {counted(len(facts.union.inputs.names), 'input')}."
    else:
        noun = "function" if facts.families == {"candidates"} else "candidate term"
        text += f" and {counted(len(facts.union.terms.names), noun)}."
    if facts.left_out:
        text += f" Left out as constant or redundant: {quoted(facts.left_out)}."
    return text


def _shares(caption: str, shares: xr.DataArray) -> Table:
    dimension, order = str(shares.dims[0]), np.argsort(-shares.values.round(9), kind="stable")
    rows: list[list[Cell]] = [
        [str(shares[dimension].values[i]), Share(shares.values[i])] for i in order[:_MOST_TERMS]
    ]
    if len(order) > _MOST_TERMS:
        rows.append([f"and {len(order) - _MOST_TERMS:,} more", ""])
    return Table(caption, [dimension, str(shares.name)], rows, "<<")


def _equation(facts: Facts) -> list[str]:
    text = facts.best.equation
    notes = [note for mark, note in _NOTATION.items() if mark in text]
    return [
        f"The best model is f = {text}",
        *([" ".join([*notes, facts.loss.meaning]).strip()] if notes or facts.loss.meaning else []),
    ]


def _search(part: Part) -> str:
    report, size = part.findings.report, readable(part.findings.report.n_models)
    if not part.findings.problem.space.is_whole:
        pool = f"A search gathered a pool of {counted(len(part.ranks), 'term')}"
        if not report.covers_list:
            return f"{pool}, and weights cover only the best models that it met."
        return f"{pool}, and {report.chains} chains sampled the models within it."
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
    if "linear" not in facts.families:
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
    label = models["label"].values[0]
    if facts.has_series and len(facts.best.terms) > _MOST_COLUMNS:
        label = f"{len(facts.best.terms)} terms of the {models['family'].values[0]} family"
    text = f"Best model: {label}. It has {_percent(weight)} of the weight"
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
    union = facts.union
    inclusion, in_best = terms["inclusion"].values, models["includes"].values[0]
    names = coefficients["coefficient"].values
    numbers = coefficients[["estimate", "sd", "lower", "upper"]].to_dataarray().values.T
    order = np.argsort(-inclusion.round(9), kind="stable")
    rows: list[list[Cell]] = [[names[0], Share(1), "yes", *_estimates(numbers[0])]]
    for t in order[:_MOST_TERMS]:
        lead: list[Cell] = [union.terms.names[t], Share(inclusion[t]), "yes" if in_best[t] else ""]
        columns = union.term_columns(t) + 1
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

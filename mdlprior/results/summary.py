"""What the summary of a selection says."""

from typing import NamedTuple, Protocol

import xarray as xr

from mdlprior.codes.prior import Prior
from mdlprior.distortions.loss import Loss
from mdlprior.lists.network import Network
from mdlprior.lists.network.fitting.problem import NetworkProblem
from mdlprior.messages import counted, quoted
from mdlprior.results import listings, networks
from mdlprior.results.document import Document, TextTable
from mdlprior.results.estimates import Model
from mdlprior.results.union import Part, Union
from mdlprior.search.result import readable

_MOST_NAMED, _MOST_WEIGHTS = 6, 40
_NOTATION = {
    "·h(": "h(v) is v where that is positive, and else 0.",
    "ramp(": "ramp(x, a, b) rises in a line from 0 at a to 1 at b, and is flat on both sides.",
    "clip(": "clip(x) holds a few far-out rows at the end of the others' range.",
}
CRITERION_NAMES = {"mdl": "description length (MDL)", "bic": "BIC", "aic": "AIC"}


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
    overlaps: list[str]

    @property
    def families(self) -> set[str]:
        return {part.family for part in self.union.parts}

    @property
    def has_curves(self) -> bool:
        return any(part.units.pool for part in self.union.parts) or Network.family in self.families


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
    blocks: list[str | TextTable] = [
        " ".join([_data(facts), *searches, _prior(facts)]).strip(),
        *facts.overlaps,
        *_cap(facts),
        *_caution(facts),
        _best(facts, tables.models),
        *facts.remarks,
        *_damping(facts),
    ]
    if len(parts) > 1:
        caption = "Families. A model that is in several counts under the simplest."
        blocks.append(listings.of_shares(caption, tables.families["weight"]))
    if facts.has_curves:
        caption = "Inputs. Inclusion is the weight of the models that use an input at all."
        blocks += [listings.of_shares(caption, tables.inputs["inclusion"]), *_equation(facts)]
    else:
        columns = (tables.models[name].values for name in ("weight", "bits", "label"))
        blocks.append(listings.of_models(facts.loss.is_likelihood, "terms", *columns))
        if facts.families != {"candidates"}:
            blocks += listings.of_terms(
                facts.union, facts.loss, tables.models, tables.terms, tables.coefficients
            )
    return Document(title + CRITERION_NAMES[facts.criterion], blocks)


def rows_used(n_obs: int, n: float, n_dropped: int) -> str:
    text = counted(n_obs, "row")
    if abs(n - n_obs) > 1e-10 * n:
        text += f" with total weight {n:,.10g}"
    return text + f" ({n_dropped:,} more dropped for missing values)" * bool(n_dropped)


def notation(equation: str) -> list[str]:
    return [note for mark, note in _NOTATION.items() if mark in equation]


def weight_of_best(label: str, weight: float) -> str:
    return f"Best model: {label}. It has {_percent(weight)} of the weight"


def _data(facts: Facts) -> str:
    text = rows_used(facts.n_obs, facts.union.parts[0].findings.problem.n, facts.n_dropped)
    if facts.has_curves:
        text += f" and {counted(len(facts.union.inputs.names), 'input')}."
    else:
        noun = "function" if facts.families == {"candidates"} else "candidate term"
        text += f" and {counted(len(facts.union.terms.names), noun)}."
    if facts.left_out:
        text += f" Left out as empty, constant or redundant: {quoted(facts.left_out)}."
    return text


def _equation(facts: Facts) -> list[str]:
    text = facts.best.equation
    if len(facts.best.coefficients) > _MOST_WEIGHTS and facts.best._line.net:
        return ["The best network's weights are in .map.coefficients and .map.equation."]
    legend = " ".join([*notation(text), facts.loss.meaning]).strip()
    return [f"The best model is f = {text}", *filter(None, [legend])]


def _search(part: Part) -> str:
    if isinstance(part.findings.problem, NetworkProblem):
        return networks.search_sentence(part.findings.problem)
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
    advice = "" if facts.has_curves else " Linear(max_terms=...) sets another cap."
    return [
        f"{CRITERION_NAMES[facts.criterion]} breaks down as a fit nears interpolation, so models "
        f"were capped at {counted(facts.size_cap, 'column')}.{advice}"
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


def _damping(facts: Facts) -> list[str]:
    shares = [share for share, part in facts.union.weighty if part.findings.problem.temperature > 1]
    if not 0.005 < sum(shares) < 0.995:
        return []
    return [
        f"A network's weight is rough, so predictions hedge, and give networks {sum(shares):.0%}."
    ]


def _best(facts: Facts, models: xr.Dataset) -> str:
    weight = float(models["weight"][0])
    label = models["label"].values[0]
    if facts.has_curves and len(facts.best.terms) > _MOST_NAMED:
        label = f"{len(facts.best.terms)} terms of the {models['family'].values[0]} family"
    advice = " No model dominates, so predict with the average." if weight < 0.5 else ""
    return weight_of_best(label, weight) + facts.quality + advice


def _percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.01 else f"{share:.1%}"

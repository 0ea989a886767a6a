"""The tables that a summary shows."""

import math
from collections.abc import Callable

import numpy as np
import xarray as xr

from mdlprior.messages import counted
from mdlprior.results.document import Cell, Share, TextTable
from mdlprior.runtime.arrays import Ints

# With these, a summary fits on about one screen. The tables have the rest.
MOST_MODELS, _MOST_TERMS, _MOST_COLUMNS = 5, 30, 6


def of_shares(caption: str, shares: xr.DataArray) -> TextTable:
    dimension, order = str(shares.dims[0]), np.argsort(-shares.values.round(9), kind="stable")
    rows: list[list[Cell]] = [
        [str(shares[dimension].values[i]), Share(shares.values[i])] for i in order[:_MOST_TERMS]
    ]
    if len(order) > _MOST_TERMS:
        rows.append([f"and {len(order) - _MOST_TERMS:,} more", ""])
    return TextTable(caption, [dimension, str(shares.name)], rows, "<<")


def of_models(is_likelihood: bool, heading: str, models: xr.Dataset) -> TextTable:
    weights, bits, labels = (models[name].values for name in ("weight", "bits", "label"))
    meaning = "probability given the data" if is_likelihood else "share in the average"
    caption = (
        f"Heaviest models. Weight is a model's {meaning}. Each extra bit needed to describe the "
        "model and the data halves it."
    )
    rows: list[list[Cell]] = [
        [f"{weight:.3g}" if weight < 0.001 else f"{weight:.3f}", f"{extra:,.2f}", label]
        for weight, extra, label in zip(weights[:MOST_MODELS], bits - bits[0], labels, strict=False)
    ]
    return TextTable(caption, ["weight", "extra bits", heading], rows, ">><")


def of_terms(
    term_columns: Callable[[int], Ints],
    meaning: str,
    models: xr.Dataset,
    terms: xr.Dataset,
    coefficients: xr.Dataset,
) -> list[str | TextTable]:
    inclusion, in_best = terms["inclusion"].values, models["includes"].values[0]
    names, term_names = coefficients["coefficient"].values, terms["term"].values
    numbers = coefficients[["estimate", "sd", "lower", "upper"]].to_dataarray().values.T
    order = np.argsort(-inclusion.round(9), kind="stable")
    rows: list[list[Cell]] = [[names[0], Share(1), "yes", *_estimates(numbers[0])]]
    for t in order[:_MOST_TERMS]:
        lead: list[Cell] = [term_names[t], Share(inclusion[t]), "yes" if in_best[t] else ""]
        columns = term_columns(t) + 1
        if len(columns) == 1:
            rows.append([names[columns[0]], *lead[1:], *_estimates(numbers[columns[0]])])
            continue
        rows.append([*lead, "", "", "", ""])
        rows += [
            [f"· {names[c]}", "", "", *_estimates(numbers[c])] for c in columns[:_MOST_COLUMNS]
        ]
        if len(columns) > _MOST_COLUMNS:
            rows.append([f"· and {len(columns) - _MOST_COLUMNS:,} more", *[""] * 6])
    table = TextTable(
        "Terms. Inclusion is the probability that a term belongs in the model. Estimates and 95% "
        "intervals average over the models, counting 0 where the term is out. " + meaning,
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

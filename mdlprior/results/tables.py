"""Numbers as labelled datasets."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from mdlprior.runtime.arrays import Floats

COEFFICIENT_LEVEL = 0.95  # The convention.


def labelled(dimension: str, names: Sequence[str], **columns: Floats) -> xr.Dataset:
    variables = {name: (dimension, values) for name, values in columns.items()}
    return xr.Dataset(variables, {dimension: np.array(names, dtype=str)})


def estimates(values: Floats, names: list[str]) -> xr.Dataset:
    columns = dict(zip(("estimate", "sd", "lower", "upper"), values, strict=True))
    return labelled("coefficient", names, **columns).assign_attrs(level=COEFFICIENT_LEVEL)


def comparison(by_criterion: dict[str, tuple[xr.Dataset, xr.Dataset]]) -> xr.Dataset:
    """Each criterion's pick and inclusion, from its `models` and `terms`."""
    fields = ["label", "weight", "n_params", "log_likelihood", "bic", "aic", "includes"]
    rows = [
        listed[fields].isel(model=0, drop=True).rename(label="pick").merge(inclusion)
        for listed, inclusion in by_criterion.values()
    ]
    absent = {"includes": False, "inclusion": 0.0}  # Each search of densities meets its own terms.
    table = xr.concat(rows, "criterion", join="outer", fill_value=absent)
    return table.assign_coords(criterion=list(by_criterion))

"""Single fitted functions, as users see them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from mdlprior.runtime.arrays import Floats
from mdlprior.storage.group import Group

INTERCEPT = "Intercept"


@dataclass(frozen=True)
class Model:
    """One model, with its estimates in the user's units."""

    terms: list[str]
    coefficients: xr.DataArray
    bits: float
    """The description length of the model and the data."""
    equation: str
    sigma: float | None
    """The distortion's own parameter: a Gaussian's sd, or a negative binomial's dispersion."""

    def __repr__(self) -> str:
        return f"{self.equation}\n({self.bits:,.2f} bits)"


@dataclass(frozen=True, repr=False)
class GridPoint(Model):
    """One point of a model's grid. `bits` is its criterion, and `complexity_bits` its code."""

    indices: xr.DataArray
    """The integers that stand for the coefficients."""
    complexity_bits: float
    sigma_index: int | None
    g: float
    is_proven: bool
    """Whether no point of any model in the list is better."""


def saved_model(model: Model) -> Group:
    """A field that is an array has one value for each coefficient, or else for each grid axis."""
    group = Group()
    for name, value in vars(model).items():
        if isinstance(value, xr.DataArray):
            group.variables |= Group.of_dataset(value.to_dataset()).variables
        else:
            group.add(**{name: ("own_term", np.array(value, object)) if name == "terms" else value})
    return group


def loaded_model[Kind](kind: type[Kind], group: Group, **absent: None) -> Kind:
    """`absent` are the fields that a file leaves out when they are None."""
    table, flags = group.dataset(), {"is_proven", "is_cut"} & group.attrs.keys()
    fields: dict[str, Any] = (
        absent | group.attrs | {name: bool(group.attrs[name]) for name in flags}
    )
    fields |= {"terms": group.texts("terms", "own_term"), "coefficients": table["estimate"]}
    return kind(**fields | ({"indices": table["index"]} if "index" in group else {}))


def coefficient_array(values: Floats, names: list[str]) -> xr.DataArray:
    return xr.DataArray(values, {"coefficient": np.array(names, dtype=str)}, name="estimate")


def intercept_name(column_names: list[str]) -> str:
    name = INTERCEPT
    while name in column_names:
        name = f"({name})"
    return name

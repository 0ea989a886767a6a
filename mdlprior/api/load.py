"""`load`: from a file to the result that was saved in it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, cast

from mdlprior.api import density_selection, format1
from mdlprior.api.density_selection import DensitySelection
from mdlprior.api.saved_options import loaded_loss, of_json
from mdlprior.api.selection import Selection
from mdlprior.api.supplied import Supplied
from mdlprior.data.saving import WithheldError
from mdlprior.density.fit import DensityFit
from mdlprior.distortions import Distortion
from mdlprior.messages import MDLWarning, check_flag, quoted, warn
from mdlprior.regression import saving
from mdlprior.regression.fit import RegressionFit
from mdlprior.regression.options import RegressionOptions
from mdlprior.storage import netcdf
from mdlprior.storage.group import Group
from mdlprior.storage.netcdf import FilePath


def load(
    path: FilePath,
    data: Any = None,
    *,
    functions: Mapping[str, Any] | None = None,
    distortion: Distortion | None = None,
    trust: bool = False,
) -> Selection | DensitySelection:
    """Read a result that `save` wrote. No search is repeated, and no code in the file is run.

    Parameters
    ----------
    path
        The netCDF file.
    data
        The training rows, in any order, for the calls that need them: the formula's table, or
        `(X, y)`, or one table with the response's column, or a density's sample. Weights, offsets
        and trials come from their named columns, or else from `sample_weight`, `offset` and
        `trials`.
    functions
        By name, those of a `Candidates`, and any of your own functions or modules that the
        formula calls.
    distortion
        Your own `Distortion`, if the result has one.
    trust
        Whether the saved formula may run more than arithmetic and the listed transforms. It can
        then run anything.
    """
    check_flag("trust", trust)
    if not isinstance(functions, Mapping | None):
        raise TypeError(f"functions must map names to functions, not {functions!r}.")
    root, supplied = netcdf.read(path), Supplied(functions or {}, distortion, trust)
    with _blaming(path):
        is_old = root.number("format_version") == 1
        if is_old and format1.is_density(root):  # It has its own rows.
            return DensitySelection(cast(DensityFit, format1.read(root, supplied)))
        is_density = not is_old and root.text("kind") == "density"
        if is_density:
            result = density_selection.loaded(root, None)
        else:
            fit = cast(RegressionFit, (format1.read if is_old else _regression)(root, supplied))
    if is_density:  # The file is sound, so any fault now lies in `data`.
        return result if data is None else density_selection.loaded(root, data)
    _warn_of_old_meanings(fit)
    if data is not None:
        saving.supply_rows(fit, data, supplied)
    return Selection(fit)


@contextmanager
def _blaming(path: FilePath) -> Iterator[None]:
    try:
        yield
    except WithheldError, MemoryError, MDLWarning:
        raise
    except Exception as error:
        raise ValueError(f"{os.fspath(path)!r} is damaged. ({error!r})") from error


def _regression(root: Group, supplied: Supplied) -> RegressionFit:
    classes = {"Candidates": supplied.candidates, "Distortion": supplied.own_distortion}
    shared, own = of_json(root.text("options"), **classes)  # type: ignore[arg-type]
    options = RegressionOptions(*shared, lists=own["models"])  # type: ignore[misc]
    options.check()
    return saving.loaded(root, options, loaded_loss(**own["distortion"]), supplied)


def _warn_of_old_meanings(fit: RegressionFit) -> None:
    first = fit.data.layouts[0]
    expansions = filter(None, (each.encoder.expansion for each in fit.data.layouts))
    names = [first.response_name] * first.provenance.is_outdated
    if names := [*dict.fromkeys(names + [name for each in expansions for name in each.outdated])]:
        example = " There exp10(x) was x**10, not 10**x." * any("exp10(" in each for each in names)
        warn(
            f"This result comes from a release that computed {quoted(names)} wrongly.{example} "
            "It still predicts as it did. Fit it again to get the right values.",
            MDLWarning,
        )

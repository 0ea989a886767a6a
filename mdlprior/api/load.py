"""`load`: from a file to the result that was saved in it."""

import os
from collections.abc import Mapping
from typing import Any

from mdlprior.api.density_selection import DensitySelection
from mdlprior.api.saved.kinds import kinds
from mdlprior.api.saved.supplied import Supplied, WithheldError
from mdlprior.api.selection import Selection
from mdlprior.density.options import DensityOptions
from mdlprior.distortions import Distortion
from mdlprior.messages import MDLWarning, check_flag
from mdlprior.storage import graph, netcdf
from mdlprior.storage.netcdf import FilePath


def load(
    path: FilePath,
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
    state = netcdf.read(path)
    try:
        supplied = Supplied(functions or {}, distortion, trust)
        training, options, found = graph.decode(state, kinds(supplied))
        result: Any = DensitySelection if isinstance(options, DensityOptions) else Selection
        return result(training, options, found)
    except WithheldError, MemoryError, MDLWarning:
        raise
    except Exception as error:
        raise ValueError(f"{os.fspath(path)!r} is damaged. ({error!r})") from error

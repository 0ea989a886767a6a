"""Reads a whole netCDF-4 file into plain data. HDF5 trusts the file, so call `netcdf.read_tree`.

This file also runs as the script of a child process. It imports nothing from mdlprior, so that the
child starts quickly. It reads with h5py, since h5netcdf is slow to look up each variable.
"""

import faulthandler
import pickle
import sys
from typing import TYPE_CHECKING, BinaryIO, TypedDict

import numpy as np

if TYPE_CHECKING:
    import h5py

type Attributes = dict[str, str | int | float | np.ndarray]

# The attributes in which netCDF keeps its dimensions and its own version.
_BOOKKEEPING = {"CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST", "_NCProperties"}
_BOOKKEEPING |= {"_Netcdf4Dimid", "_Netcdf4Coordinates"}
_BARE_DIMENSION = b"This is a netCDF dimension but not a netCDF variable."


class PlainVariable(TypedDict):
    """The arguments of an `xarray.Variable`. Text is an array of `str` objects."""

    dims: tuple[str, ...]
    data: np.ndarray
    attrs: Attributes


class PlainGroup(TypedDict):
    groups: dict[str, PlainGroup]
    variables: dict[str, PlainVariable]
    attrs: Attributes


def parse(stream: BinaryIO, format_name: str) -> PlainGroup:
    """A file whose attribute `format` is not this name may be huge, and reads as empty."""
    import h5py

    with h5py.File(stream) as file:
        if str(file.attrs.get("format")) != format_name:
            return PlainGroup(groups={}, variables={}, attrs={})
        return _group(file, {})


def _group(group: h5py.Group, outer_dimensions: dict[int, str]) -> PlainGroup:
    """Dimensions are numbered through the file, and a group also sees those of its parents."""
    import h5py

    members = {name: group[name] for name in group}
    datasets = {name: each for name, each in members.items() if isinstance(each, h5py.Dataset)}
    scales = {name: each for name, each in datasets.items() if each.is_scale}
    dimensions = outer_dimensions | {
        int(each.attrs["_Netcdf4Dimid"]): name for name, each in scales.items()
    }
    bare = {name for name, each in scales.items() if each.attrs["NAME"].startswith(_BARE_DIMENSION)}
    return PlainGroup(
        groups={
            name: _group(each, dimensions) for name, each in members.items() if name not in datasets
        },
        variables={
            name: _variable(each, dimensions) for name, each in datasets.items() if name not in bare
        },
        attrs=_attributes(group),
    )


def _variable(dataset: h5py.Dataset, dimensions: dict[int, str]) -> PlainVariable:
    numbers = dataset.attrs["_Netcdf4Coordinates"] if dataset.shape else ()
    attrs = _attributes(dataset)
    data = dataset.asstr()[...] if dataset.dtype.kind == "O" else dataset[...]
    if attrs.pop("dtype", None) == "bool":
        data = data.astype(bool)
    return PlainVariable(dims=tuple(dimensions[each] for each in numbers), data=data, attrs=attrs)


def _attributes(owner: h5py.HLObject) -> Attributes:
    """netCDF stores a single value as an array of one."""
    arrays = {key: np.asarray(owner.attrs[key]) for key in owner.attrs if key not in _BOOKKEEPING}
    return {key: array.item() if array.size == 1 else array for key, array in arrays.items()}


def _main(format_name: str, seconds: str) -> None:
    """From the file on standard input to its tree on standard output."""
    import h5py  # noqa: F401  # A slow import must not count against the limit.

    # This watchdog needs no GIL, and ends a spinning HDF5 even if the parent has been killed.
    faulthandler.dump_traceback_later(float(seconds), exit=True)
    try:
        tree = parse(sys.stdin.buffer, format_name)
    except Exception as error:
        sys.exit(str(error))
    faulthandler.cancel_dump_traceback_later()
    pickle.dump(tree, sys.stdout.buffer)


if __name__ == "__main__":
    _main(*sys.argv[1:])

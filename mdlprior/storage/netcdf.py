"""The file: tables that any netCDF reader can open, and the state that `load` needs."""

import io
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

FORMAT, VERSION = "mdlprior", 1
FilePath = str | os.PathLike[str]


def write(path: FilePath, tables: dict[str, xr.Dataset], state: bytes, **attrs: str) -> None:
    """The new file takes the old one's place only once it is whole. The first table is the root."""
    target = Path(path).expanduser().resolve()
    if target.is_dir() or not target.parent.is_dir():
        fault = IsADirectoryError if target.is_dir() else FileNotFoundError
        raise fault(f"{os.fspath(path)!r} must name a file in a folder that exists.")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".mdlprior-") as folder:
        draft = Path(folder) / "draft.nc"
        with draft.open("wb") as file:
            file.write(_image(tables, state, attrs))
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def _image(tables: dict[str, xr.Dataset], state: bytes, attrs: dict[str, str]) -> memoryview:
    """In memory, since HDF5 can crash on a full disk. xarray cannot write there beside Dask."""
    import h5netcdf

    first, *others = tables
    with h5netcdf.File(image := io.BytesIO(), "w") as file:
        _fill(file, tables[first].assign_attrs(format=FORMAT, format_version=VERSION, **attrs))
        for name in others:
            _fill(file.create_group(name), tables[name])
        archive = xr.Dataset({"archive": ("byte", np.frombuffer(state, np.uint8))})
        _fill(file.create_group("state"), archive)
    return image.getbuffer()


def _fill(group: Any, table: xr.Dataset) -> None:
    import h5py

    group.attrs.update(table.attrs)
    group.dimensions.update(table.sizes)
    for name, variable in table.variables.items():
        values, kind = variable.values, variable.dtype.kind
        values = values.astype({"b": np.int8, "O": object, "U": object}.get(kind, values.dtype))
        dtype = h5py.string_dtype() if kind in "OU" else values.dtype
        stored = group.create_variable(
            name, variable.dims, dtype, data=values if values.size else None
        )
        if kind == "b":
            stored.attrs["dtype"] = "bool"  # As xarray marks it.


def read(path: FilePath) -> bytes:
    import h5netcdf

    name = repr(os.fspath(path))
    with Path(path).expanduser().open("rb") as stream:
        try:
            with h5netcdf.File(stream) as file:
                found, version = file.attrs.get("format"), file.attrs.get("format_version")
                if found == FORMAT and version == VERSION:
                    return file["state/archive"][:].tobytes()
        except (OSError, KeyError, RuntimeError, ValueError) as error:
            raise ValueError(
                f"{name} is not a saved result, or it is damaged or cut short. ({error})"
            ) from error
    if found != FORMAT:
        raise ValueError(f"{name} is a netCDF or HDF5 file, but not a result that mdlprior saved.")
    raise ValueError(
        f"{name} has format version {version}, and this mdlprior reads version {VERSION}. A newer "
        "mdlprior saved it, so upgrade."
    )

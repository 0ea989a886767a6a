"""The file: tables that any netCDF reader can open, and the state that `load` needs."""

import io
import os
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
import xarray as xr

from mdlprior.storage import checksum, child, tree

if TYPE_CHECKING:
    import h5netcdf

FORMAT, VERSION = "mdlprior", 1
FilePath = str | os.PathLike[str]


def write(path: FilePath, tables: dict[str, xr.Dataset], state: bytes, **attrs: str) -> None:
    """The new file takes the old one's place only once it is whole. The first table is the root."""
    target = Path(path).expanduser().resolve()
    _check_writable(target, repr(os.fspath(path)))
    image = _image(tables, state, attrs)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".mdlprior-") as folder:
        draft = Path(folder) / "draft.nc"
        with draft.open("wb") as file:
            file.write(image)
            file.write(checksum.trailer(image))
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def _check_writable(target: Path, name: str) -> None:
    if target.is_dir() or not target.parent.is_dir():
        fault = IsADirectoryError if target.is_dir() else FileNotFoundError
        raise fault(f"{name} must name a file in a folder that exists.")
    if target.is_file():
        # Replacing a file needs only the folder's permission, so ask for the file's as well.
        os.close(os.open(target, os.O_WRONLY))
    elif target.exists():
        raise OSError(f"{name} is a device or a pipe, and a result needs an ordinary file.")


def _image(tables: dict[str, xr.Dataset], state: bytes, attrs: dict[str, str]) -> memoryview:
    """In memory, since HDF5 can crash on a full disk. xarray cannot write there beside Dask."""
    import h5netcdf

    first, *others = tables
    with h5netcdf.File(image := io.BytesIO(), "w") as file:
        labels = {"format": FORMAT, "format_version": VERSION, "checksum": "sha256"}
        _fill(file, tables[first].assign_attrs(labels | attrs))
        for name in others:
            _fill(file.create_group(name), tables[name])
        archive = xr.Dataset({"archive": ("byte", np.frombuffer(state, np.uint8))})
        _fill(file.create_group("state"), archive)
    return image.getbuffer()


def _fill(group: h5netcdf.Group, table: xr.Dataset) -> None:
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
    """The state in a file of this format and version."""
    name, root = repr(os.fspath(path)), read_tree(path)
    if "format" not in root["attrs"]:
        raise ValueError(f"{name} is a netCDF or HDF5 file, but not a result that mdlprior saved.")
    if (version := root["attrs"].get("format_version")) != VERSION:
        raise ValueError(
            f"{name} has format version {version}, and this mdlprior reads version {VERSION}. A "
            "newer mdlprior saved it, so upgrade."
        )
    try:
        return root["groups"]["state"]["variables"]["archive"]["data"].tobytes()
    except KeyError as error:
        raise ValueError(f"{name} is damaged: it lacks {error}.") from error


def read_tree(path: FilePath) -> tree.Group:
    """Every group, variable and attribute, in any version. Another program's file is empty."""
    with Path(path).expanduser().open("rb") as stream:
        try:
            return _parse_safely(stream)
        except (OSError, KeyError, ValueError) as error:
            raise ValueError(
                f"{os.fspath(path)!r} is not a saved result, or it is damaged or cut short. "
                f"({error})"
            ) from error


def _parse_safely(stream: BinaryIO) -> tree.Group:
    """In this process, HDF5 sees only the very bytes that a checksum has vouched for."""
    if checksum.is_present(stream):
        return tree.parse(io.BytesIO(checksum.read_verified(stream)), FORMAT)
    root = child.parse(stream, FORMAT)
    if "checksum" in root["attrs"]:
        raise ValueError("It was saved with a checksum, which is now missing.")
    return root

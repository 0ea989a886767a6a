"""The file: tables that any netCDF reader can open, and the fitted numbers that `load` needs."""

import io
import os
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from mdlprior.storage import checksum, child, tree
from mdlprior.storage.group import Array, Group

if TYPE_CHECKING:
    import h5netcdf

FORMAT, VERSION = "mdlprior", 2  # docs/format.md describes this version.
_LEAST_COMPRESSED = 2**13  # In bytes. The index of a compressed variable takes 2 KB.
_PACKING = {"compression": "gzip", "compression_opts": 1, "shuffle": True}  # The fastest level.
FilePath = str | os.PathLike[str]


def write(path: FilePath, root: Group) -> None:
    """The new file takes the old one's place only once it is whole."""
    target = Path(path).expanduser().resolve()
    _check_writable(target, repr(os.fspath(path)))
    image = _image(root)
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


def _image(root: Group) -> memoryview:
    """In memory, since HDF5 can crash on a full disk. xarray cannot write there beside Dask."""
    import h5netcdf

    with h5netcdf.File(image := io.BytesIO(), "w") as file:
        _fill(file, root.add(format=FORMAT, format_version=VERSION, checksum="sha256"))
    return image.getbuffer()


def _fill(target: h5netcdf.Group, group: Group) -> None:
    import h5py

    for name, value in group.attrs.items():  # netCDF has no Booleans.
        target.attrs[name] = int(value) if isinstance(value, bool | np.bool) else value
    target.dimensions.update(group.sizes)
    for name, (dims, values) in group.variables.items():
        kind, is_large = values.dtype.kind, values.nbytes > _LEAST_COMPRESSED
        values = values.astype({"b": np.int8, "O": object, "U": object}.get(kind, values.dtype))
        dtype = h5py.string_dtype() if kind in "OU" else values.dtype
        packing = _PACKING if is_large and kind not in "OU" else {}
        data = values if values.size else None
        stored = target.create_variable(name, dims, dtype, data=data, **packing)
        if kind == "b":
            stored.attrs["dtype"] = "bool"  # As xarray marks it.
    for name, each in group.groups.items():
        _fill(target.create_group(name), each)


def read(path: FilePath) -> Group:
    """A file of this format, in this version or an earlier one."""
    name, root = repr(os.fspath(path)), _as_group(read_tree(path))
    if "format" not in root:
        raise ValueError(f"{name} is a netCDF or HDF5 file, but not a result that mdlprior saved.")
    if (version := root.attrs.get("format_version")) not in range(1, VERSION + 1):
        raise ValueError(
            f"{name} has format version {version}, and this mdlprior reads up to {VERSION}. A "
            "newer mdlprior saved it, so upgrade."
        )
    return root


def _as_group(plain: tree.PlainGroup) -> Group:
    variables = {
        name: Array(each["dims"], each["data"]) for name, each in plain["variables"].items()
    }
    groups = {name: _as_group(each) for name, each in plain["groups"].items()}
    return Group(variables, plain["attrs"], groups)


def read_tree(path: FilePath) -> tree.PlainGroup:
    """Every group, variable and attribute, in any version. Another program's file is empty."""
    with Path(path).expanduser().open("rb") as stream:
        try:
            return _parse_safely(stream)
        except (OSError, KeyError, ValueError) as error:
            raise ValueError(
                f"{os.fspath(path)!r} is not a saved result, or it is damaged or cut short. "
                f"({error})"
            ) from error


def _parse_safely(stream: BinaryIO) -> tree.PlainGroup:
    """In this process, HDF5 sees only the very bytes that a checksum has vouched for."""
    if checksum.is_present(stream):
        return tree.parse(io.BytesIO(checksum.read_verified(stream)), FORMAT)
    root = child.parse(stream, FORMAT)
    if "checksum" in root["attrs"]:
        raise ValueError("It was saved with a checksum, which is now missing.")
    return root

"""Damaged and protected files, and the reader of a whole file."""

import os
import signal
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
import psutil
import pytest
import xarray as xr
from samples import HERE, mixed

import mdlprior as mp
from mdlprior.storage import child, netcdf
from mdlprior.storage.group import Group

RELEASED = HERE / "saved/format-1/plain.nc"  # It has no checksum.
SECTOR = 512
SPINNING_SECTOR = 4  # Without it, HDF5 never finishes reading that file.
NOBODY = 65534
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX users and signals")


@pytest.fixture(scope="module")
def fit():
    return mp.select("y ~ .", data=mixed())


def zeroed(content, sector, folder):
    damaged, place = bytearray(content), slice(sector * SECTOR, (sector + 1) * SECTOR)
    damaged[place] = bytes(len(damaged[place]))
    (folder / "damaged.nc").write_bytes(damaged)
    return folder / "damaged.nc"


def forbid_hdf5(monkeypatch):
    monkeypatch.setattr(h5py, "File", lambda *_: pytest.fail("HDF5 read it in this process."))


def test_every_damaged_sector_of_a_new_file_is_found_without_hdf5(fit, tmp_path, monkeypatch):
    fit.save(tmp_path / "fit.nc")
    whole = (tmp_path / "fit.nc").read_bytes()
    forbid_hdf5(monkeypatch)
    for sector in range(-(-len(whole) // SECTOR)):
        if (path := zeroed(whole, sector, tmp_path)).read_bytes() != whole:
            with pytest.raises(ValueError, match=r"damaged\.nc.* damaged"):
                mp.load(path)
    path.write_bytes(whole[:-1])  # HDF5 would not miss this byte.
    with pytest.raises(ValueError, match=r"checksum.* missing"):
        mp.load(path)


def test_a_sound_new_file_needs_no_child(fit, tmp_path, monkeypatch):
    fit.save(tmp_path / "fit.nc")
    monkeypatch.delattr(child, "parse")
    assert repr(mp.load(tmp_path / "fit.nc")) == repr(fit)


@pytest.mark.parametrize(
    ("sector", "reason"), [(0, "signature"), (SPINNING_SECTOR, "did not finish"), (45, "Bad CRC")]
)
def test_a_damaged_file_without_a_checksum_is_refused(sector, reason, tmp_path, monkeypatch):
    forbid_hdf5(monkeypatch)
    if sector == SPINNING_SECTOR:
        monkeypatch.setattr(child, "_LEAST_SECONDS", 1)
    with pytest.raises(ValueError, match=reason):
        mp.load(zeroed(RELEASED.read_bytes(), sector, tmp_path))


@posix_only
def test_ctrl_c_ends_a_spinning_reader(tmp_path, monkeypatch):
    monkeypatch.setattr(child, "_LEAST_SECONDS", 60)
    path = zeroed(RELEASED.read_bytes(), SPINNING_SECTOR, tmp_path)
    before = set(psutil.Process().children())
    # A background job starts with SIGINT ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(2, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            mp.load(path)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)
    assert set(psutil.Process().children()) <= before


def datasets(group, place=""):
    variables = {name: xr.Variable(**each) for name, each in group["variables"].items()}
    yield place or "/", xr.Dataset(variables, attrs=group["attrs"])
    for name, inner in group["groups"].items():
        yield from datasets(inner, f"{place}/{name}")


def test_a_whole_tree_reads_as_it_does_in_xarray(tmp_path):
    variables = {
        "flags": (("row", "side"), np.eye(2, dtype=bool)),
        "text": ("row", ["größe", ""]),
        "single": ((), 1.5),
        "empty": ("none", np.empty(0)),
    }
    inner = xr.Dataset(variables, attrs={"count": 3, "ends": np.array([0.5, 2]), "name": "é"})
    root, group = Group.of(model=("model", [4, 5])), Group.of_dataset(inner)
    netcdf.write(tmp_path / "tree.nc", root.add(a=Group.of_dataset(inner).add(b=group)))
    for path in (tmp_path / "tree.nc", RELEASED):
        found, expected = dict(datasets(netcdf.read_tree(path))), xr.open_groups(path)
        assert found.keys() == expected.keys()
        for place, dataset in expected.items():
            xr.testing.assert_identical(found[place], dataset)
            dataset.close()
    flags = netcdf.read_tree(tmp_path / "tree.nc")["groups"]["a"]["variables"]["flags"]
    assert flags["data"].dtype == bool


@contextmanager
def ordinary_user():
    """Root may write to any file."""
    user = os.geteuid()
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)


@posix_only
def test_a_read_only_file_is_left_as_it_is(fit):
    with tempfile.TemporaryDirectory() as name:  # Only its owner can reach pytest's own folder.
        folder, path = Path(name), Path(name) / "fit.nc"
        folder.chmod(0o777)
        fit.save(folder / "first.nc")  # The imports are then done.
        with ordinary_user():
            fit.save(path)
            path.write_bytes(b"precious")
            path.chmod(0o444)
            with pytest.raises(PermissionError, match=r"fit\.nc"):
                fit.save(path)
        assert path.read_bytes() == b"precious"
        assert {each.name for each in folder.iterdir()} == {"first.nc", "fit.nc"}


@posix_only
def test_a_pipe_is_not_replaced(fit, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(OSError, match="ordinary file"):
        fit.save(pipe)
    assert pipe.is_fifo()

"""Reads a file in a child process, since a damaged one can make HDF5 spin for ever or crash."""

import inspect
import os
import pickle
import subprocess
import sys
from typing import BinaryIO

from mdlprior.storage import tree

# A sound file reads in a small share of this limit, even on a busy machine with a network disk.
_LEAST_SECONDS = 10.0
_BYTES_PER_SECOND = 2e6


def parse(stream: BinaryIO, format_name: str) -> tree.PlainGroup:
    """`tree.parse` of an open file, within a time limit. Raises ValueError if it fails."""
    seconds = _LEAST_SECONDS + os.fstat(stream.fileno()).st_size / _BYTES_PER_SECOND
    with subprocess.Popen(
        [sys.executable, "-P", "-c", inspect.getsource(tree), format_name, str(seconds)],
        stdin=stream,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
    ) as child:
        try:
            output, errors = child.communicate()
        finally:  # Ctrl-C ends the child too.
            child.kill()
            child.wait()
    if child.returncode == 0:
        return pickle.loads(output)  # The child's own pickle of plain data, and not the file's.
    if b"Timeout (" in errors:  # As faulthandler words it.
        raise ValueError(f"HDF5 did not finish reading it in {seconds:.0f} seconds.")
    lines = errors.decode(errors="replace").splitlines()
    raise ValueError(lines[-1] if lines else "HDF5 crashed while reading it.")

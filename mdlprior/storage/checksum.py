"""The checksum that ends a file.

HDF5 ignores bytes after its own, so every netCDF reader still opens the file. They could not go
first, since xarray recognises a file by how it starts.
"""

import hashlib
import os
from typing import BinaryIO

_MARK = b"\nmdlprior sha256 "
_LENGTH = len(_MARK) + 2 * hashlib.sha256().digest_size


def trailer(content: bytes | memoryview) -> bytes:
    """What to write after this content."""
    return _MARK + hashlib.sha256(content).hexdigest().encode()


def is_present(stream: BinaryIO) -> bool:
    stream.seek(max(stream.seek(0, os.SEEK_END) - _LENGTH, 0))
    return stream.read(len(_MARK)) == _MARK


def read_verified(stream: BinaryIO) -> bytes:
    """The content of a file that has a checksum. Raises ValueError if they disagree."""
    size = stream.seek(0, os.SEEK_END)
    stream.seek(0)
    content = stream.read(max(size - _LENGTH, 0))
    if stream.read() != trailer(content):
        raise ValueError("Its checksum does not match its content.")
    return content

"""Keeps compiled kernels on disk.

Numba's own cache notices a change only in a kernel's own file, trusts what it reads, and shares an
index that two processes can leave pointing at the wrong code. Here each compiled signature is one
file, which starts with a checksum of its name, its content and all the source. A file that fails
the check, or that cannot be read or written, costs one compilation and nothing more.
"""

import hashlib
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, serialize

# Numba's settings that change the code which it makes.
_SETTINGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE")


def _sources(folder: Traversable) -> Iterator[bytes]:
    """The package may be in a zip file, where a path would find nothing."""
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.name.endswith(".py") and entry.is_file():
            yield entry.read_bytes()
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from _sources(entry)


def _source_digest() -> bytes:
    """Of all that a kernel is made from. A kernel holds its callees and constants from any file."""
    digest = hashlib.sha256(f"{numba.__version__} {np.__version__}".encode())
    for source in _sources(resources.files("mdlprior")):
        digest.update(source)
    return digest.digest()


# Taken on import, since a running process may outlast an upgrade.
SOURCE_DIGEST = _source_digest()


class KernelCache(caching.NullCache):
    """What a Numba dispatcher asks before it compiles, and tells afterwards."""

    def __init__(self, function: Callable[..., Any]) -> None:
        """Raises RuntimeError if none of the folders that Numba would use is writable."""
        self.packer = caching.CompileResultCacheImpl(function)
        self.folder = Path(self.packer.locator.get_cache_path())
        self.name = f"{function.__module__}.{function.__qualname__}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        with suppress(Exception):
            path = self._path(sig, target_context.codegen())
            content = path.read_bytes()
            checksum, body = content[: len(SOURCE_DIGEST)], content[len(SOURCE_DIGEST) :]
            if checksum == _checksum(path, body):
                saved_sig, compiled = pickle.loads(body)
                if saved_sig == sig:  # Two classes of tuple can print alike.
                    return self.packer.rebuild(target_context, compiled)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if not self.packer.check_cachable(cres):
            return
        path, draft = self._path(sig, cres.codegen), self.folder / f"{uuid.uuid4().hex}.tmp"
        with suppress(Exception):
            body = serialize.dumps((sig, self.packer.reduce(cres)))
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(_checksum(path, body) + body)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)

    def _path(self, sig: Any, codegen: Any) -> Path:
        """The source is no part of the name, so that an upgrade replaces the old files."""
        machine = sys.implementation.cache_tag, codegen.magic_tuple()
        settings = [getattr(numba.config, name) for name in _SETTINGS]
        variant = repr((sig, machine, settings))
        return self.folder / f"{self.name}.{hashlib.sha256(variant.encode()).hexdigest()[:16]}.nbc"


def _checksum(path: Path, body: bytes) -> bytes:
    """With the name, so that one kernel's file cannot pass for another's."""
    return hashlib.sha256(SOURCE_DIGEST + path.name.encode() + body).digest()

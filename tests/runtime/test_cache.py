"""The kernels' cache, tried in new processes on tiny kernels in a copy of the runtime."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import mdlprior

CALLEE = """
from mdlprior.runtime.jit import routine

@routine
def step(x):
    return x + 1
"""
KERNELS = """
from mdlprior.callee import step
from mdlprior.runtime.jit import kernel

@kernel
def stepped(x):
    return step(x)

@kernel
def doubled(x):
    return 2 * x

@kernel
def third(values):
    return values[2]
"""
CALL = "from mdlprior.kernels import *; print(stepped(10), doubled(10))"
ANSWER = "11 20"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX users and limits")


class Copy:
    """A package with the real `jit` and `cache`, which imports quickly."""

    def __init__(self, folder):
        self.folder, self.package = folder, folder / "mdlprior"
        (self.package / "runtime").mkdir(parents=True)
        for name in ("__init__.py", "jit.py", "cache.py"):
            shutil.copy(Path(mdlprior.__file__).parent / "runtime" / name, self.package / "runtime")
        for name, text in {"__init__": "", "callee": CALLEE, "kernels": KERNELS}.items():
            (self.package / f"{name}.py").write_text(text)

    def start(self, code=CALL, **settings):
        inherited = {key: value for key, value in os.environ.items() if "NUMBA" not in key}
        home = {"HOME": str(self.folder), "XDG_CACHE_HOME": str(self.folder / "user")}
        environment = inherited | home | {"PYTHONPATH": str(self.folder)} | settings
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [sys.executable, "-B", "-c", code]
        return subprocess.Popen(command, cwd=self.folder, env=environment, **pipes)

    def run(self, code=CALL, **settings):
        return outcome(self.start(code, **settings))

    def files(self, pattern="*.nbc"):
        return sorted(self.folder.rglob(pattern))


def outcome(process):
    """What it printed, and whether it compiled."""
    output, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    return output.strip(), "compiled" if "compiling" in errors else "cached"


@pytest.fixture
def copy(tmp_path):
    return Copy(tmp_path)


def test_a_changed_callee_in_another_file_is_compiled_again(copy):
    assert copy.run() == (ANSWER, "compiled")
    assert copy.run() == (ANSWER, "cached")
    files = copy.files()
    (copy.package / "callee.py").write_text(CALLEE.replace("x + 1", "x + 2"))
    assert copy.run() == ("12 20", "compiled")
    assert copy.files() == files


def test_a_changed_callee_in_a_zipped_package_is_compiled_again(copy):
    settings = {"PYTHONPATH": str(copy.folder / "package.zip"), "PYTHONSAFEPATH": "1"}
    for step in (1, 2):
        (copy.package / "callee.py").write_text(CALLEE.replace("x + 1", f"x + {step}"))
        shutil.make_archive(copy.folder / "package", "zip", copy.folder, "mdlprior")
        assert copy.run(**settings) == (f"{10 + step} 20", "compiled")


def flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


DAMAGE = {
    "corrupt": lambda first, second: (flipped(first), flipped(second)),
    "truncated": lambda first, second: (first[:-100], b""),
    "swapped": lambda first, second: (second, first),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_files_are_replaced(damage, copy):
    copy.run()
    contents = DAMAGE[damage](*(path.read_bytes() for path in copy.files()))
    for path, content in zip(copy.files(), contents, strict=True):
        path.write_bytes(content)
    assert copy.run() == (ANSWER, "compiled")
    assert copy.run() == (ANSWER, "cached")


@posix_only
def test_a_full_disk_leaves_no_partial_file(copy):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); "
    assert copy.run(limit + CALL) == (ANSWER, "compiled")
    assert not copy.files() + copy.files("*.tmp")


@posix_only
def test_a_folder_that_becomes_read_only(copy):
    # Root may write anywhere, so it becomes another user, once Numba has made its late imports.
    code = """
import os
from mdlprior.kernels import *
doubled(1.0)
os.chmod("mdlprior/__pycache__", 0o555)
os.seteuid(os.geteuid() or 65534)
"""
    assert copy.run(code + CALL) == (ANSWER, "compiled")
    assert len(copy.files()) == 1


def test_without_a_folder_in_the_package_or_anywhere(copy):
    (copy.package / "__pycache__").touch()  # A file in its place stops even root.
    assert copy.run() == (ANSWER, "compiled")
    assert copy.run() == (ANSWER, "cached")
    assert copy.run(HOME=__file__, XDG_CACHE_HOME=__file__) == (ANSWER, "compiled")


def test_two_processes_write_at_once(copy):
    """Both write one signature and one of their own, over and over, and read them back."""
    code = """
import pathlib, time
from mdlprior.kernels import stepped
from numba.core.caching import NullCache
cache, stepped._cache = stepped._cache, NullCache()  # So that each compiles for itself.
stepped(10), stepped({value})
pathlib.Path("ready {value}").touch()
deadline = time.monotonic() + 100
while len([*pathlib.Path().glob("ready *")]) < 2 and time.monotonic() < deadline:
    time.sleep(0.01)
for _ in range(50):
    for signature, compiled in stepped.overloads.items():
        cache.save_overload(signature, compiled)
        assert cache.load_overload(signature, stepped.targetctx)
"""
    for process in [copy.start(code.format(value=value)) for value in ("0.5", "1j")]:
        outcome(process)
    check = "from mdlprior.kernels import *; print(stepped(10), stepped(0.5), stepped(1j))"
    assert copy.run(check) == ("11 1.5 (1+1j)", "cached")
    assert not copy.files("*.tmp")


def test_numba_cache_dir_is_used(copy):
    chosen = copy.folder / "chosen"
    assert copy.run(NUMBA_CACHE_DIR=str(chosen)) == (ANSWER, "compiled")
    assert copy.run(NUMBA_CACHE_DIR=str(chosen)) == (ANSWER, "cached")
    assert [path.is_relative_to(chosen) for path in copy.files()] == [True, True]


def test_kernels_with_bounds_checks_are_kept_apart(copy):
    code = """
import numpy as np
from mdlprior.kernels import third
try:
    print(third(np.arange(5)[:2]))
except IndexError:
    print("caught")
"""
    for state in ("compiled", "cached"):
        assert copy.run(code) == ("2", state)
        assert copy.run(code, NUMBA_BOUNDSCHECK="1") == ("caught", state)


@posix_only
def test_an_editors_dangling_link_is_no_source(copy):
    (copy.package / ".#callee.py").symlink_to("absent")
    assert copy.run() == (ANSWER, "compiled")

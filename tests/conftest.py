import hashlib
import os
from pathlib import Path

ROOT = Path(__file__).parent.parent

# Numba's cache does not notice a change to a routine in another file, so key it by all the source.
_source = b"".join(path.read_bytes() for path in sorted(ROOT.glob("mdlprior/**/*.py")))
_key = hashlib.sha256(_source).hexdigest()[:12] + os.environ.get("NUMBA_BOUNDSCHECK", "")
os.environ["MPLBACKEND"] = "agg"
os.environ["NUMBA_CACHE_DIR"] = str(ROOT / ".numba_cache" / _key)


def pytest_configure(config):
    """In pyproject.toml, this filter would import the package before its cache was set."""
    config.addinivalue_line("filterwarnings", "error::mdlprior.MDLWarning")


def pytest_addoption(parser):
    parser.addoption("--all-combinations", action="store_true", help="cross all the options")

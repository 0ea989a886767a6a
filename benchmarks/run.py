"""Runs the benchmarks on fresh seeds, and writes their tables into docs/benchmarks.md."""

import os
import re
import sys
from pathlib import Path

import distortions
import enumeration
import numba
import numpy as np
import searches
import series
from measure import ROOT, MissingPeerError

PAGE = ROOT / "docs/benchmarks.md"
MARK = "<!-- benchmarks/run.py writes the rest of this page. -->"
TABLES = {
    "Enumeration": enumeration.JOBS,
    "Searches": searches.JOBS,
    "Other distortions": distortions.JOBS,
    "Series expansions": series.JOBS,
}


def line(row):
    ends = [("≥", row.least), ("≤", row.most)]
    target = ", ".join(f"{sign} {end:,g}" for sign, end in ends if end is not None)
    is_met = (row.least or -np.inf) <= row.figure <= (row.most or np.inf)
    figure = f"{row.figure:,.0f}" if row.figure >= 100 else f"{row.figure:.3g}"
    unit = "× as fast" if row.unit == "×" else row.unit
    return (
        f"| {row.job} | {figure}{unit} | {target}{'' if is_met else ' (missed)'} | {row.detail} |"
    )


def table(title, jobs, rng):
    yield f"\n## {title}\n\n| Job | Result | Target | Measured |\n|---|---|---|---|"
    for job in jobs:
        try:
            yield from map(line, job(rng))
        except MissingPeerError as peer:
            yield f"| Skipped: {peer} is not installed | | | |"


def main():
    seed = int(sys.argv[1]) if len(sys.argv) > 1 else int(np.random.default_rng().integers(10**6))
    rng = np.random.default_rng(seed)
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    lines = [
        f"Seed {seed}, on {os.cpu_count()} cores ({processor[1] if processor else 'unnamed'}), "
        f"with Python {sys.version.split()[0]}, NumPy {np.__version__} and "
        f"Numba {numba.__version__}."
    ]
    for title, jobs in TABLES.items():
        for text in table(title, jobs, rng):
            print(text, flush=True)
            lines.append(text)
    head = PAGE.read_text(encoding="utf-8").split(MARK)[0]
    PAGE.write_text(f"{head}{MARK}\n\n" + "\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()

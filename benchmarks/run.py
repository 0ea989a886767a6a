"""Runs the benchmarks on fresh seeds, and writes their tables into docs/benchmarks.md."""

import argparse
import os
import re
import sys
from pathlib import Path

import densities
import distortions
import enumeration
import networks
import numba
import numpy as np
import risk
import searches
import series
import workflows
from measure import ROOT, MissingPeerError

PAGE = ROOT / "docs/benchmarks.md"
MARK = "<!-- benchmarks/run.py writes the rest of this page. -->"
TABLES = {
    "Enumeration": enumeration.JOBS,
    "Searches": searches.JOBS,
    "Other distortions": distortions.JOBS,
    "Series expansions": series.JOBS,
    "Networks": networks.JOBS,
    "Densities": densities.JOBS,
    "Risk": risk.JOBS,
    "Workflows": workflows.JOBS,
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


def rows(jobs, rng):
    for job in jobs:
        try:
            yield from map(line, job(rng))
        except MissingPeerError as peer:
            yield f"| Skipped: {peer} is not installed | | | |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=int(np.random.default_rng().integers(10**6)))
    parser.add_argument("--only", choices=TABLES, nargs="+", default=list(TABLES))
    options = parser.parse_args()
    info = Path("/proc/cpuinfo").read_text()
    processor = re.search(r"model name\s*: (.*)", info)
    vectors = ", AVX2" if "avx2" in info and "avx512f" not in info else ""
    setting = (
        f"Seed {options.seed}, on {os.cpu_count()} cores "
        f"({processor[1] if processor else 'unnamed'}{vectors}), "
        f"with Python {sys.version.split()[0]}, "
        f"NumPy {np.__version__} and Numba {numba.__version__}."
    )
    for title in options.only:
        lines = [f"{title}\n\n{setting}\n\n| Job | Result | Target | Measured |\n|---|---|---|---|"]
        for text in rows(TABLES[title], np.random.default_rng(options.seed)):
            print(text, flush=True)
            lines.append(text)
        rewrite(title, "\n".join(lines))


def rewrite(title, section):
    head, tables = PAGE.read_text(encoding="utf-8").split(MARK)
    sections = {text.split("\n")[0]: text.strip() for text in tables.split("\n## ")[1:]}
    sections[title] = section
    body = "".join(f"\n## {sections[name]}\n" for name in TABLES if name in sections)
    PAGE.write_text(f"{head}{MARK}\n{body}", encoding="utf-8")


if __name__ == "__main__":
    main()

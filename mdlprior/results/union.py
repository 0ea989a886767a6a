"""The findings for each of several model lists, on one scale and under one set of names."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mdlprior.data.encoder import Encoder
from mdlprior.lists.candidates.functions import Candidates
from mdlprior.results.estimates import Units, intercept_name
from mdlprior.runtime.arrays import Floats, Ints, lookup
from mdlprior.search.result import SearchReport, SearchResult

SIMPLE_FAMILIES = ("constant", "linear", "polynomial")
WEIGHTLESS = 1e-12


@dataclass(frozen=True)
class Part:
    """One model list's."""

    findings: SearchResult
    units: Units
    encoder: Encoder
    family: str
    ranks: Ints
    """For each term, the first of `SIMPLE_FAMILIES` that has it, or else 3."""

    @property
    def log_mass(self) -> float:
        return self.findings.log_total + self.findings.problem.constant

    @property
    def is_fixed(self) -> bool:
        return self.family == Candidates.family


class Names(NamedTuple):
    """All the names, and where each part's stand among them."""

    names: list[str]
    places: list[Ints]

    @classmethod
    def of(cls, lists: list[list[str]], first: list[str] | None = None) -> Names:
        if len(lists) == 1 and first is None:
            return cls(lists[0], [np.arange(len(lists[0]))])
        names = list(dict.fromkeys(name for each in [first or [], *lists] for name in each))
        place = {name: i for i, name in enumerate(names)}
        return cls(names, [np.array([place[name] for name in each], dtype=int) for each in lists])

    def total(self, values: list[Floats]) -> Floats:
        return np.bincount(np.concatenate(self.places), np.concatenate(values), len(self.names))


@dataclass(frozen=True)
class Union:
    parts: list[Part]
    input_names: list[str]

    @cached_property
    def log_mass(self) -> float:
        return float(np.logaddexp.reduce([part.log_mass for part in self.parts]))

    @cached_property
    def shares(self) -> Floats:
        return np.exp([part.log_mass - self.log_mass for part in self.parts])

    @property
    def weighty(self) -> list[tuple[float, Part]]:
        """The parts that can move a prediction, with their shares in it."""
        masses = np.array([part.log_mass for part in self.parts])
        temperatures, shares = (
            np.array([part.findings.problem.temperature for part in self.parts]),
            self.shares,
        )
        if temperatures.max() > 1:
            masses = (masses - np.logaddexp.reduce(masses[temperatures == 1])) / temperatures
            shares = np.exp(masses - np.logaddexp.reduce(masses))
        pairs = zip(shares.tolist(), self.parts, strict=True)
        return [pair for pair in pairs if pair[0] > WEIGHTLESS]

    @property
    def heaviest(self) -> int:
        return int(self.shares.argmax())

    @cached_property
    def terms(self) -> Names:
        return Names.of([part.units.terms.names for part in self.parts])

    @cached_property
    def inputs(self) -> Names:
        return Names.of([part.units.terms.input_names for part in self.parts], self.input_names)

    @cached_property
    def columns(self) -> Names:
        return Names.of([part.units.terms.column_names for part in self.parts])

    @property
    def coefficient_names(self) -> list[str]:
        return [intercept_name(self.columns.names), *self.columns.names]

    def term_columns(self, term: int) -> Ints:
        i = next(i for i, places in enumerate(self.terms.places) if term in places)
        own = np.flatnonzero(self.terms.places[i] == term)[0]
        return self.columns.places[i][self.parts[i].units.terms.columns.row(own)]

    @cached_property
    def family_names(self) -> list[str]:
        own = dict.fromkeys(part.family for part in self.parts)
        constant = SIMPLE_FAMILIES[:1] if own.keys() != {Candidates.family} else ()
        simple = [name for name in SIMPLE_FAMILIES if name in own]
        return list(dict.fromkeys([*constant, *simple, *own]))

    def families(self, part: Part, models: Ints) -> Ints:
        """For each model, the simplest family of the union that has it."""
        names = self.family_names
        shown = ([name for name in SIMPLE_FAMILIES[rank:] if name in names] for rank in range(4))
        simplest = [names.index([*each, part.family][0]) for each in shown]
        return np.array(simplest)[lookup(part.ranks, models).max(axis=1, initial=0)]

    @cached_property
    def report(self) -> SearchReport:
        """That of the list with the most weight, with counts and doubts from them all."""
        reports = [part.findings.report for part in self.parts]
        if len(reports) == 1:
            return reports[0]
        fields = vars(reports[self.heaviest]).copy()
        for name in ("exact", "map_is_proven", "converged"):
            fields[name] = all(getattr(report, name) for report in reports)
        for name in ("n_models", "n_evaluated", "n_skipped"):
            fields[name] = sum(getattr(report, name) for report in reports)
        return SearchReport(**fields)

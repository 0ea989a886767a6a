"""Searches a whole list of densities. The default spends its time where the weight is."""

import math
from functools import partial
from itertools import product

import numpy as np

from mdlprior.density.component import DensityComponent, ExpansionComponent, ScoredBase
from mdlprior.density.data.single import CondensedSample
from mdlprior.density.fitting.expansion import ExpansionScorer, uniforms_of
from mdlprior.density.fitting.quadrature import Quadrature, Uniforms
from mdlprior.density.options import DensityOptions
from mdlprior.density.search.bases import BaseList
from mdlprior.density.search.expansions import explore
from mdlprior.runtime.workers import QUIET
from mdlprior.search.result import SearchReport

# How many of the best bases get an expansion. A search of subsets costs more than a nested one.
_NESTED_BASES, _SUBSET_BASES = 3, 2
_MATTERS = 4.5  # A component so many nats behind the best has a hundredth of its weight.


class DensitySearch:
    """Each base density is fitted first. The best few are then multiplied by an expansion."""

    def __init__(self, data: CondensedSample, options: DensityOptions) -> None:
        self.options, self.criterion = options, options.criterion(data.fine.n)
        self.bases = BaseList(data, options.bases, self.criterion, options.request.seed)
        self.series = options.quadratures(data.variables, self.criterion)
        self.is_thorough = not (options.is_greedy or options.search_name == "auto")
        # A base alone and each series on it have equal shares.
        self._cost = math.log(1 + len(self.series)) * self.criterion.codes_models
        self._components: list[DensityComponent] = []
        self._expansions: list[ExpansionComponent] = []
        self._uniforms: dict[ScoredBase, Uniforms] = {}

    @np.errstate(all="ignore")  # A base that does not suit the data may overflow.
    def run(self) -> tuple[list[DensityComponent], SearchReport]:
        """The nested lists go first. They are cheap, and show which bases deserve the others."""
        nested = [each for each in self.series if each.catalogue.is_nested]
        others = [each for each in self.series if not each.catalogue.is_nested]
        chosen = self._best(self._added(self.bases.named()), _NESTED_BASES)
        self._expand(chosen[:1], nested)
        shows_misfit = any(each.found.log_total > 0 for each in self._expansions)
        if nested and not (self.is_thorough or shows_misfit):
            chosen = self._best(chosen, 1)  # There is nothing that other bases could mend.
        self._expand([base for base in chosen if base not in self._uniforms], nested)
        mixtures = self._added(self.bases.mixtures(self._height, self.options.request.workers))
        if not self._components:
            raise ValueError("None of the bases can be fitted to these values. Allow more of them.")
        bar = self._height - _MATTERS / 3
        leading = [each for each in self._best(mixtures, 1)[:1] if each.log_mass > bar]
        self._expand(leading, nested)
        chosen = self._best(chosen, _SUBSET_BASES if nested else _NESTED_BASES)
        self._expand(chosen + leading, others)
        return self._components, self._report()

    def _report(self) -> SearchReport:
        reports, name = [each.found.report for each in self._expansions], self.options.search_name
        n_bases = len(self._components) - len(reports)
        is_whole = len(reports) == n_bases * len(self.series) and not self.bases.has_mixtures
        is_exact = is_whole and all(report.exact for report in reports)
        sampled = [report for report in reports if report.chains]
        return SearchReport(
            "exhaustive" if is_exact else "greedy" if name == "auto" else name,
            is_exact,
            is_exact,
            n_bases * (1 + sum(each.catalogue.space.n_models for each in self.series)),
            n_bases + sum(report.n_evaluated for report in reports),
            chains=sum(report.chains for report in sampled),
            sweeps=sum(report.sweeps for report in sampled),
            r_hat=max((report.r_hat or 1 for report in sampled), default=None),
            max_error=max((report.max_error or 0 for report in sampled), default=None),
            converged=all(report.converged for report in reports),
        )

    @property
    def _height(self) -> float:
        return max((each.log_mass for each in self._components), default=-math.inf)

    def _added(self, bases: list[ScoredBase]) -> list[ScoredBase]:
        bases = [base for base in bases if base.log_mass > -math.inf]
        self._components += [DensityComponent(base, self._cost) for base in bases]
        return bases

    def _best(self, bases: list[ScoredBase], count: int) -> list[ScoredBase]:
        """By their best components so far. A base without parameters is always worth a try."""

        def depth(base: ScoredBase) -> float:
            return -max(each.log_mass for each in self._components if each.scored is base)

        bases = sorted((each for each in bases if each.fit.base.has_uniforms), key=depth)
        rest = (each for each in bases[count:] if self.is_thorough or not each.fit.base.n_params)
        return [*bases[:count], *rest]

    def _expand(self, bases: list[ScoredBase], series: list[Quadrature]) -> None:
        pairs, data, tasks = list(product(bases, series)), self.bases.tempered, []
        for base, quadrature in pairs:
            if base not in self._uniforms:
                self._uniforms[base] = uniforms_of(base.fit.base, data.fine)
            scorer = ExpansionScorer.of(quadrature, self._uniforms[base], self.criterion)
            tasks.append((scorer, self._height - _MATTERS - base.log_mass + self._cost))
        # In one variable a quick search lasts a millisecond, which is too short for threads.
        is_slow = self.is_thorough or len(data.variables) > 1
        workers = self.options.request.workers if is_slow else QUIET
        work = partial(explore, self.options.quiet())
        results = workers.map(work, tasks, len(tasks), "Weighing expansions")
        for (base, _), (scorer, _), (found, guide) in zip(pairs, tasks, results, strict=True):
            scorer.guide[:] = guide
            if len(found.kept.models):
                self._expansions.append(ExpansionComponent(base, self._cost, scorer, found))
                self._components.append(self._expansions[-1])

"""Searches a whole list of densities. The default spends its time where the weight is."""

import math
from functools import partial
from itertools import product

import numpy as np

from mdlprior.density.fitting.bench import Bench, Uniforms
from mdlprior.density.fitting.expansion import Expansion, uniforms_of
from mdlprior.density.search.branches import ALONE, Branch, Found, Root, explore
from mdlprior.density.search.roots import Roots
from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.workers import QUIET
from mdlprior.search import Search
from mdlprior.search.result import Request, SearchReport

_NESTED_ROOTS, _SUBSET_ROOTS = 3, 2
_MATTERS = 4.5  # A branch so many nats behind the best has a hundredth of its weight.


class Forest:
    """The nested lists go first. They are cheap, and show which bases deserve the other lists."""

    def __init__(
        self, roots: Roots, benches: list[Bench], search: str | Search, request: Request
    ) -> None:
        self.roots, self.benches, self.search, self.request = roots, benches, search, request
        self.is_thorough = getattr(search, "name", search) not in ("auto", "greedy")
        # A base alone and each series on it have equal shares.
        self._cost = math.log(1 + len(benches)) * roots.criterion.is_coded
        self.branches: list[Branch] = []
        self._uniforms: dict[int, Uniforms] = {}
        nested = [each for each in benches if each.catalogue.is_nested]
        others = [each for each in benches if not each.catalogue.is_nested]
        chosen = self._best(self._planted(roots.named()), _NESTED_ROOTS)
        self._expand(chosen[:1], nested)
        if (
            nested
            and not self.is_thorough
            and all(each.found.log_total <= 0 for each in self.branches)
        ):
            chosen = self._best(chosen, 1)  # The best base shows no misfit that others could mend.
        self._expand([root for root in chosen if id(root) not in self._uniforms], nested)
        mixtures = self._planted(roots.mixtures(self._height, request.workers))
        if not self.branches:
            raise ValueError("None of the bases can be fitted to these values. Allow more of them.")
        bar = self._height - _MATTERS / 3
        leading = [each for each in self._best(mixtures, 1)[:1] if each.log_mass > bar]
        self._expand(leading, nested)
        self._expand(
            self._best(chosen, _SUBSET_ROOTS if nested else _NESTED_ROOTS) + leading, others
        )

    @property
    def report(self) -> SearchReport:
        reports = [branch.found.report for branch in self.branches]
        n_roots = sum(branch.expansion is None for branch in self.branches)
        is_whole = len(reports) == n_roots * (1 + len(self.benches)) and not self.roots.has_mixtures
        is_exact = is_whole and all(report.exact for report in reports)
        name = str(getattr(self.search, "name", self.search))
        sampled = [report for report in reports if report.chains]
        each_root = 1 + sum(bench.catalogue.space.n_models for bench in self.benches)
        return SearchReport(
            "exhaustive" if is_exact else "greedy" if name == "auto" else name,
            is_exact,
            is_exact,
            n_roots * each_root,
            sum(report.n_evaluated for report in reports),
            chains=sum(report.chains for report in sampled),
            sweeps=sum(report.sweeps for report in sampled),
            r_hat=max((report.r_hat or 1 for report in sampled), default=None),
            max_error=max((report.max_error or 0 for report in sampled), default=None),
            converged=all(report.converged for report in reports),
        )

    @property
    def _height(self) -> float:
        return max((branch.log_mass for branch in self.branches), default=-math.inf)

    def _planted(self, roots: list[Root]) -> list[Root]:
        roots = [root for root in roots if root.log_mass > -math.inf]
        self.branches += [Branch(root, None, ALONE, self._cost) for root in roots]
        return roots

    def _best(self, roots: list[Root], count: int) -> list[Root]:
        """By the best of their branches so far. A base without parameters is always worth a try."""

        def depth(root: Root) -> float:
            return -max(branch.log_mass for branch in self.branches if branch.root is root)

        roots = sorted((root for root in roots if root.fitted.base.has_uniforms), key=depth)
        rest = (root for root in roots[count:] if self.is_thorough or not root.fitted.base.n_params)
        return [*roots[:count], *rest]

    def _expand(self, roots: list[Root], benches: list[Bench]) -> None:
        pairs, cost, summary = list(product(roots, benches)), self._cost, self.roots.summary
        tasks = []
        for root, bench in pairs:
            if id(root) not in self._uniforms:
                self._uniforms[id(root)] = uniforms_of(root.fitted.base, summary.fine)
            expansion = Expansion.of(bench, self._uniforms[id(root)], self.roots.criterion)
            tasks.append((expansion, self._height - _MATTERS - root.log_mass + cost))
        # In one variable a quick search lasts a millisecond, which is too short for threads.
        workers = self.request.workers if self.is_thorough or len(summary.variables) > 1 else QUIET
        work = partial(_explored, self.search, self.request._replace(workers=QUIET))
        found = workers.map(work, tasks, len(tasks), "Weighing expansions")
        for (root, _), (expansion, _), (each, guide) in zip(pairs, tasks, found, strict=True):
            expansion.guide[:] = guide
            if len(each.kept.models):
                self.branches.append(Branch(root, expansion, each, cost))


def _explored(
    search: str | Search, request: Request, task: tuple[Expansion, float]
) -> tuple[Found, Floats]:
    """Also where the search left the start of its fits, which another process would keep."""
    with np.errstate(all="ignore"):
        return explore(search, request, task), task[0].guide

"""From checked rows to each list's design, and from those to a searched union."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdlprior import search
from mdlprior.criteria import Criterion
from mdlprior.data.scale import check_scale
from mdlprior.data.table import Table
from mdlprior.distortions.loss import Loss
from mdlprior.fitting.problem import Problem
from mdlprior.lists.linear.design import constant_response
from mdlprior.lists.model_list import Design
from mdlprior.messages import DroppedTermWarning, check_between, quoted, warn
from mdlprior.regression.options import RegressionOptions
from mdlprior.regression.union import RegressionUnion
from mdlprior.search.options import LEAST_LAM
from mdlprior.search.result import Request, SearchResult

_MOST_TOP_CELLS = 10**9  # The table `models` then takes a gigabyte.


def prepared(tables: list[Table], loss: Loss) -> tuple[list[Table], Loss]:
    """The tables and the loss, suited to each other. An unfit response is refused."""
    loss, first = loss.prepare(tables[0])
    values = first.response - (0 if first.offset is None else first.offset)
    if not loss.is_discrete and np.ptp(values) == 0:
        raise constant_response(first)
    if not loss.is_least_squares:
        check_scale(first, f"{loss.name} loss")
    return [replace(each, response=first.response, classes=first.classes) for each in tables], loss


class Training(NamedTuple):
    """The lists on the training rows. Every criterion starts from the same."""

    designs: list[Design]

    @classmethod
    def of(cls, tables: list[Table], loss: Loss, options: RegressionOptions) -> Training:
        """Each list comes with the table as it reads it."""
        designs: list[Design] = []
        for models, table in zip(options.lists, tables, strict=True):
            if design := models.design(table, loss, options, designs):
                designs.append(design)
        if loss.needs_pilot:  # The practical λ of a union is that of its best pilot fit.
            loss = min((each.loss for each in designs), key=lambda own: own.practical_lam)
            designs = [each.under(loss) for each in designs]
        return cls(designs)

    @property
    def left_out(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.designs for name in each.terms.left_out))

    def announce_left_out(self) -> None:
        if left_out := self.left_out:
            cause = "empty, constant, or adding nothing to lower-order terms"
            warn(f"Left out {quoted(left_out)}: {cause}.", DroppedTermWarning)

    def criterion(self, options: RegressionOptions, n: float) -> Criterion:
        loss = self.designs[0].loss
        criterion = options.criterion(n, loss.default_lam, loss.uses_root)
        if not loss.needs_pilot:  # Any other λ has the response's units.
            check_between("lam", criterion.lam, LEAST_LAM, math.inf)
        return criterion

    def problems(self, criterion: Criterion, top: int) -> list[Problem]:
        """One for each list. Naming the list is a part of each model's code."""
        spaces = [design.space(criterion) for design in self.designs]
        costs = np.zeros(len(spaces))
        if not criterion.codes_models:  # Every model of the union counts alike.
            costs -= [math.log(space.n_models) for space in spaces]
        costs += np.logaddexp.reduce(-costs)
        problems: list[Problem] = []
        for design, space, cost in zip(self.designs, spaces, costs, strict=True):
            if min(top, space.n_models) > (most := _MOST_TOP_CELLS // (space.n_terms + 100)):
                raise ValueError(f"top={top:,} is too many rows: the limit here is {most:,}.")
            code = next(filter(None, (each.intercept_code for each in problems)), None)
            space = replace(space, size_costs=space.size_costs + cost) if cost else space
            problems.append(design.problem(space, criterion, code))
        return problems

    def requests(self, request: Request) -> list[Request]:
        return [request._replace(starts=design.starts) for design in self.designs]

    def search(self, options: RegressionOptions, n: float) -> RegressionUnion:
        request = options.request
        problems = self.problems(self.criterion(options, n), request.top)
        return self.union(search.run(options.search, problems, self.requests(request)), request.top)

    def union(self, found: list[SearchResult], top: int) -> RegressionUnion:
        components = [each.component(own) for each, own in zip(self.designs, found, strict=True)]
        names = dict.fromkeys(name for each in self.designs for name in each.input_names)
        left_out = set(self.left_out)
        inputs = [name for name in names if name not in left_out]
        return RegressionUnion(components, inputs, found[0].problem.n, top)

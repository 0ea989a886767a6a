"""Fixed functions on the training rows, and their share of a result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from mdlprior.codes.grids import InterceptCode
from mdlprior.criteria import Criterion
from mdlprior.data.encoder import NewRows
from mdlprior.distortions.loss import Loss, Response
from mdlprior.fitting.space import Space
from mdlprior.lists.candidates.losses import Fixed
from mdlprior.lists.candidates.problem import FixedProblem, PenalisedFixedProblem
from mdlprior.lists.linear.component import LinearComponent
from mdlprior.lists.model_list import Design
from mdlprior.lists.predictor import Features
from mdlprior.risk.certificate import Certificate, certify
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import Floats, Ints
from mdlprior.search.result import Request, SearchResult

FAMILY = "candidates"


@dataclass(frozen=True)
class CandidatesDesign(Design):
    functions: Fixed
    bits: Sequence[float] | None

    def under(self, loss: Loss) -> Self:
        return replace(self, loss=loss, functions=replace(self.functions, loss=loss))

    def space(self, criterion: Criterion) -> Space:
        """One term, and one model, for each function. BIC and AIC pass over the code lengths."""
        count = len(self.terms.names)
        bits = self.bits if self.bits and criterion.codes_models else np.full(count, np.log2(count))
        return Space.of_singles(self.terms.columns, self.terms.inputs, np.array(bits) * LN2)

    def problem(
        self, space: Space, criterion: Criterion, code: InterceptCode | None
    ) -> FixedProblem:
        kind = criterion.pick(
            summed=FixedProblem, best_point=FixedProblem, penalised=PenalisedFixedProblem
        )
        return kind(space, self.functions, criterion)

    def component(self, found: SearchResult) -> CandidatesComponent:
        terms, rows = self.terms, self.functions.rows
        names = terms.names, terms.column_names
        features = Features(self.encoder, *names, self.kept, found.problem.scales)
        return CandidatesComponent(found, terms, features, self.loss, FAMILY, None, rows)


class CandidatesComponent(LinearComponent):
    """Each function is a column, whose coefficient is 1."""

    is_fixed = True

    @property
    def column_sds(self) -> Floats:
        return self.features.scales.norms

    def remarks(self, model: Ints) -> list[str]:
        return []

    def best_point_model(self, request: Request) -> tuple[Ints, bool]:
        return cast(FixedProblem, self.problem).best_function, True

    def certify(
        self, model: Ints, response: Response, rows: NewRows, bits: float, delta: float
    ) -> Certificate:
        """The function's own code, which names its list too, owes nothing to the rows."""
        f = rows.columns.values[model[0]] + response.offset
        return certify(self.loss, response, f, float(self.costs(model[None])[0]) / LN2, delta)

"""The single models that a result offers beside the average."""

from dataclasses import replace

import numpy as np

from mdlprior.fitting.problem import Line
from mdlprior.results import points
from mdlprior.results.estimates import GridPoint, Model
from mdlprior.results.ranking import Ranking
from mdlprior.results.union import Union
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import PAD, Floats
from mdlprior.search.best_point import best_point_model
from mdlprior.search.result import Request


def heaviest(union: Union, ranking: Ranking) -> Model:
    owner, model = int(ranking.owners[0]), ranking.models[0]
    part = union.parts[owner]
    line, bits = part.findings.problem.line(model), float(-ranking.log_masses[0] / LN2)
    coefficients, equation = points.described(part, line)
    return Model(part.units.term_names(model), coefficients, bits, equation, line, owner)


def best_point(union: Union, requests: list[Request]) -> GridPoint:
    found: list[GridPoint] = []
    all_proven = True
    for i in np.argsort(-union.shares, kind="stable").tolist():
        part = union.parts[i]
        if found and min(point.bits for point in found) < -part.log_mass / LN2:
            all_proven &= part.findings.report.exact  # No point has more mass than its list.
            continue
        model, is_proven = best_point_model(part.findings, requests[i])
        all_proven &= is_proven
        grid, names = part.findings.problem.grid(model), part.units.term_names(model)
        found.append(points.best_point(grid, names, part, i, is_proven))
    return replace(min(found, key=lambda point: point.bits), is_proven=all_proven)


def median(union: Union, inclusion: Floats) -> Line:
    """In the heaviest list, the terms with inclusion above ½, less any that are dependent.

    Where terms exclude or replace each other, as functions and a pool's do, it is the best model.
    """
    part = union.parts[union.heaviest]
    problem, inclusion = part.findings.problem, inclusion[union.terms.places[union.heaviest]]
    if part.is_fixed or not problem.space.is_whole:
        return problem.line(part.findings.best.models[0])
    likely = np.argsort(-inclusion, kind="stable")[: np.count_nonzero(inclusion > 0.5 + 1e-9)]
    model = np.full(len(likely), PAD)
    for i, term in enumerate(likely):
        model[i] = term
        if not problem.can_fit(model[None])[0]:
            model[i] = PAD
    return problem.line(model)

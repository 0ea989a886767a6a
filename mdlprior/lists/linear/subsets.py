"""Subsets of the terms of a linear model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from mdlprior.codes.counting import count_models, log_counts
from mdlprior.codes.prior import Prior
from mdlprior.codes.subsets import size_costs
from mdlprior.criteria import Criterion
from mdlprior.data.table import Table
from mdlprior.data.terms import Terms
from mdlprior.distortions.gaussian import Gaussian
from mdlprior.distortions.loss import Loss
from mdlprior.fitting.newton.regression import Regression, full_columns
from mdlprior.fitting.reduction import Reduction, informative_columns
from mdlprior.fitting.space import Space
from mdlprior.lists.linear.component import LinearComponent
from mdlprior.lists.linear.design import LinearDesign, pilot_columns, reduced
from mdlprior.lists.model_list import Design, ModelList
from mdlprior.lists.predictor import Features
from mdlprior.messages import check_flag, check_integer, counted, quoted
from mdlprior.runtime.arrays import PAD, Flags, Floats, Ints, Ragged, indicators, lookup
from mdlprior.search.options import Options
from mdlprior.search.result import SearchResult

_MERGED_CELLS = 2**13  # Finding equal rows in a larger table would cost more than its fit.


@dataclass(frozen=True)
class Linear(ModelList):
    """Linear models on subsets of the terms. The intercept is always in.

    Parameters
    ----------
    always
        Terms that are in every model.
    max_terms
        The most terms that a model may have, counting those in `always`.
    hierarchical
        Whether an interaction enters only beside the formula's lower-order terms within it.
    subsets
        Weigh just these sets of terms, as they stand, each together with `always`.
    """

    always: Iterable[str] = ()
    max_terms: int | None = None
    hierarchical: bool = True
    subsets: Iterable[Iterable[str]] | None = None

    family: ClassVar[str] = "linear"

    def __post_init__(self) -> None:
        object.__setattr__(self, "always", _names(self.always, "always"))
        if self.max_terms is not None:
            check_integer("max_terms", self.max_terms, 0)
        check_flag("hierarchical", self.hierarchical)
        if self.subsets is not None:
            subsets = list(self.subsets)
            if not subsets or any(isinstance(subset, str) for subset in subsets):
                raise ValueError("subsets must be a list of lists of terms: [['a'], ['a', 'b']].")
            object.__setattr__(self, "subsets", tuple(_names(s, "subsets") for s in subsets))

    @property
    def needs_parents(self) -> bool:
        return self.hierarchical and self.subsets is None

    @property
    def needs_no_rows(self) -> bool:
        return True

    def check_size(self, n_rows: int, n_columns: int) -> None:
        """Least squares reads the rows a block at a time."""

    def from_products(self, table: Table, reduction: Reduction) -> SubsetsDesign:
        kept = informative_columns(reduction, table.terms, self.needs_parents)
        terms, reduction = table.terms.keeping(kept), reduction.keeping(kept)
        return SubsetsDesign(terms, kept, table.encoder, Gaussian(), reduction, None, self)

    def design(
        self, table: Table, loss: Loss, options: Options, earlier: Sequence[Design]
    ) -> SubsetsDesign:
        n_rows, n_columns = table.columns.n_rows, len(table.terms.column_names)
        if n_rows <= 2 * n_columns and n_rows * n_columns <= _MERGED_CELLS:
            # Near interpolation, rounding would tell a weight of 3 from three copies of a row.
            table = table.merged()
        design = self.from_products(table, reduced(table, loss, options.request.workers))
        if loss.is_least_squares:
            return design
        reduction = design.reduction
        pilot = full = full_columns(reduction)
        if pilot is None:
            pilot = pilot_columns(Linear().space(design.terms, Prior()), reduction)
        regression = Regression.of(table, design.kept, reduction, loss, pilot, full is not None)
        return replace(design, loss=regression.loss, regression=regression)

    def space(self, terms: Terms, prior: Prior) -> Space:
        """The list on these terms, with its code normalised over the models that it allows."""
        n_terms = len(terms.names)
        parents = terms.parents if self.needs_parents else Ragged.runs(np.zeros(n_terms, int))
        chances = _chances(terms, prior)
        forced, free = self._roles(terms, parents, chances)
        n_forced, n_free = int(forced.sum()), int(free.sum())
        most = n_free if self.max_terms is None else min(self.max_terms - n_forced, n_free)
        if most < 0:
            raise ValueError(
                f"max_terms={self.max_terms} is too small: {counted(n_forced, 'term')} must "
                f"always be in, {quoted(np.array(terms.names)[forced])}."
            )

        code = prior.models if isinstance(prior.models, str) else "uniform"
        by_size = np.full(n_terms + 1, np.inf)
        by_size[n_forced : n_forced + most + 1] = size_costs(code, n_free)[: most + 1]
        by_term = np.zeros(n_terms)
        by_term[free] = np.log1p(-chances[free]) - np.log(chances[free])
        listed = None if self.subsets is None else self._listed(terms, forced, free, most)
        if listed is None:
            ties = parents.take(np.flatnonzero(free)).among(free)
            counts = log_counts(ties, np.zeros(n_free), most)
            masses = log_counts(ties, by_term[free], most) if by_term.any() else counts
            masses = masses - by_size[n_forced:][: most + 1]
            n_models = count_models(ties, counts)
        else:
            masses = -by_size[(listed != PAD).sum(axis=1)] - lookup(by_term, listed).sum(axis=1)
            n_models = len(listed)
        by_size += np.logaddexp.reduce(masses)
        columns = _spans(terms, parents)
        return Space(
            columns, parents, terms.inputs, forced, free, by_size, by_term, n_models, listed
        )

    def _roles(self, terms: Terms, parents: Ragged, chances: Floats) -> tuple[Flags, Flags]:
        """Which terms are in every model, and which may come and go."""
        forced, barred = chances == 1, chances == 0
        forced[terms.find(self.always, "always")] = True
        forced[parents.items[forced[parents.owners]]] = True
        if (forced & barred).any():
            clash = quoted(np.array(terms.names)[forced & barred])
            raise ValueError(f"{clash} must always be in the model, but has prior probability 0.")
        barred[parents.owners[barred[parents.items]]] = True
        return forced, ~forced & ~barred

    def _listed(self, terms: Terms, forced: Flags, free: Flags, most: int) -> Ints:
        always = np.flatnonzero(forced).tolist()
        named = (always + terms.find(subset, "subsets") for subset in self.subsets or ())
        models = Ragged.of(sorted({tuple(sorted(set(model))) for model in named})).padded()
        held = indicators(models, len(free))
        allowed = (held[:, free].sum(axis=1) <= most) & ~held[:, ~forced & ~free].any(axis=1)
        if not allowed.any():
            raise ValueError("max_terms and the prior rule out every one of the subsets.")
        return models[allowed]


@dataclass(frozen=True)
class SubsetsDesign(LinearDesign):
    models: Linear

    @property
    def linear(self) -> Reduction:
        return self.reduction

    def space(self, criterion: Criterion) -> Space:
        return self.models.space(self.terms, criterion.prior)

    def size_cap(self, space: Space, criterion: Criterion) -> int | None:
        return super().size_cap(space, criterion) if self.models.max_terms is None else None

    def component(self, found: SearchResult) -> LinearComponent:
        terms = self.terms
        names = terms.names, terms.column_names
        features = Features(self.encoder, *names, self.kept, found.problem.scales)
        own = self.loss, Linear.family, self.reduction, self.rows
        return LinearComponent(found, terms, features, *own)


def _names(names: object, argument: str) -> tuple[str, ...]:
    if isinstance(names, str):
        return (names,)
    if not isinstance(names, Iterable):
        raise TypeError(f"{argument} must hold names of terms, not {names!r}.")
    return tuple(map(str, names))


def _chances(terms: Terms, prior: Prior) -> Floats:
    chances = np.full(len(terms.names), 0.5)
    if isinstance(prior.models, Mapping):
        named = {
            term: chance for term, chance in prior.models.items() if term not in terms.left_out
        }
        chances[terms.find(named, "The prior")] = list(named.values())
    return chances


def _spans(terms: Terms, parents: Ragged) -> Ragged:
    """Each term's columns, with those that it borrows and that its parents do not bring."""
    if not len(terms.borrowed.items):
        return terms.columns
    spans: list[set[int]] = []
    for t in range(len(terms.names)):
        brought = set().union(*(spans[parent] for parent in parents.row(t)))
        spans.append({*terms.columns.row(t), *terms.borrowed.row(t)} - brought)
    return Ragged.of(map(sorted, spans))

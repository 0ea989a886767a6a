"""What the summary says of terms that repeat what another term holds."""

import numpy as np
from scipy import linalg

from mdlprior.data.terms import Terms
from mdlprior.fitting.reduction import DEPENDENT
from mdlprior.messages import quoted
from mdlprior.runtime.arrays import Floats, Ints

_MOST_SENTENCES = 4  # More would crowd out the rest of the summary.
# Multiplications to spend on factors, the narrowest first. It is a fraction of a second's work,
# and covers a factor of 700 levels, or 100 small ones among 2,000 columns.
_MOST_WORK = 5e8


def overlaps(terms: Terms, columns: Floats) -> list[str]:
    """`columns` are those of a `Reduction`: centred, of length 1, and over (column, dimension).

    A random direction picks out a few suspects, so that no two columns need be compared otherwise.
    """
    direction = np.random.default_rng(0).normal(size=columns.shape[1])
    direction /= np.linalg.norm(direction)
    is_alone = terms.borrowed.lengths == 0  # The others span more than their own columns.
    single = np.flatnonzero(is_alone & (terms.columns.lengths == 1))
    wide = np.flatnonzero(is_alone & (terms.columns.lengths > 1))
    found = [
        f"{quoted(terms.names[t] for t in single[group])} duplicate each other."
        for group in _duplicates(columns, terms.columns.take(single).items, direction)
    ]
    nested = _nested(terms, wide, columns, direction)
    for outer, inners in nested.items():
        twins = [t for t in inners if outer in nested.get(t, ())]
        if twins and outer < twins[0]:
            found.append(f"{quoted(terms.names[t] for t in [outer, *twins])} duplicate each other.")
        if others := [terms.names[t] for t in inners if t not in twins and is_alone[t]]:
            verb = "lies" if len(others) == 1 else "each lie"
            found.append(f"{quoted(others)} {verb} within {terms.names[outer]!r}.")
    if not found:
        return []
    rest = len(found) - _MOST_SENTENCES
    more = [f"The table has {rest:,} more of these."] * (rest > 0)
    meaning = "Terms that overlap in this way never enter together, and share their weight."
    return [" ".join([*found[:_MOST_SENTENCES], *more, meaning])]


def _duplicates(columns: Floats, chosen: Ints, direction: Floats) -> list[Ints]:
    """Groups of positions in `chosen`, whose columns are equal but for origin, unit and sign."""
    shadows = (columns @ direction)[chosen]
    order = np.argsort(np.abs(shadows))
    close = np.flatnonzero(np.diff(np.abs(shadows[order])) <= DEPENDENT)
    first, second = (columns[chosen[order[places]]] for places in (close, close + 1))
    gaps = np.minimum(*(np.linalg.norm(first - sign * second, axis=1) for sign in (1, -1)))
    equal = close[gaps <= DEPENDENT]  # Each of these places in the order equals the next.
    runs = np.split(equal, np.flatnonzero(np.diff(equal) > 1) + 1)
    return sorted((np.sort(order[run[0] : run[-1] + 2]) for run in runs if len(run)), key=min)


def _nested(terms: Terms, wide: Ints, columns: Floats, direction: Floats) -> dict[int, list[int]]:
    """For each wide term, such as a factor, the other terms that lie wholly in its span."""
    widths, owners = terms.columns.lengths, np.full(len(columns), -1)
    owners[terms.columns.items] = terms.columns.owners
    wide = wide[np.argsort(widths[wide], kind="stable")]
    work = np.cumsum(columns.size + widths[wide] ** 2 * float(len(direction)))
    nested = {}
    for outer in sorted(wide[work <= _MOST_WORK].tolist()):
        basis = linalg.qr(columns[terms.columns.row(outer)].T, mode="economic")[0]
        across = direction - basis @ (direction @ basis)
        is_suspect = (np.abs(columns @ across) <= DEPENDENT) & (owners != outer) & (owners >= 0)
        suspects = columns[is_suspect]
        gaps = np.linalg.norm(suspects - suspects @ basis @ basis.T, axis=1)
        inners, counts = np.unique(owners[is_suspect][gaps <= DEPENDENT], return_counts=True)
        nested[outer] = inners[counts == widths[inners]].tolist()
    return nested

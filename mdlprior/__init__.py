"""Choose and average statistical models by description length, after Barron (1991)."""

from mdlprior import codes
from mdlprior.codes.prior import Prior
from mdlprior.messages import DroppedRowsWarning, DroppedTermWarning, MDLWarning
from mdlprior.models.linear import Linear
from mdlprior.search.exhaustive import Exhaustive
from mdlprior.selection.select import select
from mdlprior.selection.selection import Selection

__version__ = "0.1.0"

__all__ = [
    "DroppedRowsWarning",
    "DroppedTermWarning",
    "Exhaustive",
    "Linear",
    "MDLWarning",
    "Prior",
    "Selection",
    "codes",
    "select",
]

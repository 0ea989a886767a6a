"""How a fit becomes a weight. Each file holds one criterion, and `CRITERIA` registers it."""

from mdlprior.criteria.aic import AIC
from mdlprior.criteria.bic import BIC
from mdlprior.criteria.criterion import Criterion
from mdlprior.criteria.mdl import MDL

__all__ = ["AIC", "BIC", "CRITERIA", "Criterion"]

CRITERIA: dict[str, type[Criterion]] = {each.name: each for each in (MDL, BIC, AIC)}

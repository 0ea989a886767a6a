"""What BIC and AIC share: they charge the largest likelihood a fixed price for each parameter."""

import math

from mdlprior.codes.prior import Prior
from mdlprior.criteria.criterion import Criterion


class PenalisedLikelihood(Criterion):
    default_prior = Prior("uniform")
    codes_parameters = False

    def pick[Way](self, *, summed: Way, best_point: Way, penalised: Way) -> Way:
        return penalised

    def size_cap(self, n_columns: float) -> int | None:
        """The likelihood grows without limit near interpolation, and no fixed price holds it."""
        n = self.n
        if n_columns <= 0.75 * n:
            return None
        return math.floor(n / 2 if n_columns < n else min(n / 2, n / math.log(n)))

"""Description length, the paper's criterion [12]: the loss over λ, plus the code length."""

from mdlprior.codes.prior import Prior
from mdlprior.criteria.criterion import Criterion
from mdlprior.criteria.root import RootMDL


class MDL(Criterion):
    name = RootMDL.name
    title = RootMDL.title
    default_prior = Prior("sparse")
    codes_parameters = True

    def pick[Way](self, *, summed: Way, best_point: Way, penalised: Way) -> Way:
        return summed

    def with_root(self) -> Criterion:
        return RootMDL(self.n, self.prior, self.lam)

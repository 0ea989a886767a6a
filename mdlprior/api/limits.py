"""Which limits on the design's size hold for a call."""

from mdlprior.api.training import ModelList
from mdlprior.data.limits import check_cells, check_reducible
from mdlprior.distortions.gaussian import Gaussian
from mdlprior.distortions.loss import Loss
from mdlprior.lists.linear.subsets import Linear
from mdlprior.lists.network import Network

_NETWORK_CELLS, _NETWORK_COLUMNS = 3 * 10**8, 2000


def check_size(lists: list[ModelList], loss: Loss | None, n_rows: int, n_columns: int) -> None:
    """A loss that is not yet chosen counts as Gaussian."""
    check_reducible(n_rows, n_columns)
    if any(isinstance(each, Network) for each in lists):
        check_cells(n_rows, n_columns, "a Network", _NETWORK_CELLS, _NETWORK_COLUMNS)
    if not all(isinstance(each, Linear) for each in lists):
        check_cells(n_rows, n_columns, "any list but Linear")
    if not isinstance(loss, Gaussian | None):
        check_cells(n_rows, n_columns, "this distortion")

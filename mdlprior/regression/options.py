"""The checked options of one call of `select`."""

from dataclasses import dataclass
from typing import Any

from mdlprior.data.limits import check_cells, check_reducible
from mdlprior.distortions.loss import Loss
from mdlprior.lists.linear.subsets import Linear
from mdlprior.lists.model_list import ModelList
from mdlprior.search.options import Options


@dataclass(frozen=True)
class RegressionOptions(Options):
    lists: list[ModelList]

    def check(self) -> None:
        super().check()
        for each in self.lists:
            each.check(self)
        if self.given_prior is not None and not any(each.takes_prior for each in self.lists):
            raise ValueError("prior does not apply to Candidates. Give their code lengths as bits.")

    def check_size(self, loss: Loss | None, n_rows: int, n_columns: int) -> None:
        """A loss that is not yet chosen counts as least squares."""
        check_reducible(n_rows, n_columns)
        for each in reversed(self.lists):  # Those that extend others have the lowest limits.
            each.check_size(n_rows, n_columns)
        if loss is not None and not loss.is_least_squares:
            check_cells(n_rows, n_columns, "this distortion")


def read_lists(models: Any) -> list[ModelList]:
    """The user's `models`, with each list after any that it extends."""
    lists = (
        list(models)
        if isinstance(models, list | tuple)
        else [Linear() if models is None else models]
    )
    if not lists or not all(isinstance(each, ModelList) for each in lists):
        raise TypeError(
            f"models must be a model list, such as mp.Linear() or mp.Spline(), or a Python list of "
            f"them, not {models!r}."
        )
    families = {each.family for each in lists}
    lacking = {
        each.extends for each in lists if each.extends and each.extends.family not in families
    }
    return [*lacking, *sorted(lists, key=lambda each: each.extends is not None)]

"""Running a user's own statistics."""

from collections.abc import Sequence
from typing import Any

from .._data import Cells
from .._data.columns import ARRAY, is_internal
from .._dataset import Data, Dataset, as_names, dataset_of, request_of
from .._errors import InputError
from .._execution import Progress
from .._passes import Statistic, Together, matching_rows
from .._passes.row_check import RowCheck
from .._passes.statistic import compute
from .base import FittedValue, Model, fitted_value


def _columns(data: Dataset, statistics: Sequence[Statistic]) -> dict[str, Cells]:
    """The columns that the statistics name or, for one that names none, all that are no features and can be read."""
    table, found = data.table, {}
    if any(statistic.columns is None for statistic in statistics):
        features = {*data.features.columns, ARRAY}
        usable = [name for name, column in table.columns.items() if not column.problem or column.number_type is None]
        found = {name: Cells.whole(table, [name]) for name in usable if name not in features and not is_internal(name)}
        roles = [cells for cells in data.roles.values() if not cells.argument]
        found |= {name: Cells.named(table, [name]) for cells in roles for name in cells.names}
    for statistic in statistics:
        for name in as_names(statistic.columns or ()):
            found[name] = cells = Cells.named(table, [name])
            if cells.kind.number_type is not None:
                cells.number_type()  # This refuses a column of numbers with a bad cell.
    return {name: cells for name, cells in found.items() if cells}


def aggregate(
    X: Data,
    statistic: Statistic | Sequence[Statistic],
    *,
    model: Model[FittedValue] | None = None,
    y: "Data | None" = None,
    sample_weight: "Data | None" = None,
    verbose: bool = False,
) -> Any:
    """Compute a statistic, or a list of them, in one pass. Every engine gives the same bits.

    Parameters
    ----------
    X
        Anything that `fit` takes.
    statistic
        A `Statistic`, which gives its result, or a list of them, which gives a list of results.
    model
        A fitted model. The features are then its own, and each row has the `node` or centre that is nearest, and the
        `distance` to it. A row with no value has node -1 and distance NaN. Without a model, cells may be missing.
    y, sample_weight
        The `labels` and `weights`, if they are not the dataset's own. Several columns of labels are numbers.
    verbose
        Show progress on stderr.
    """
    statistics = list(statistic) if isinstance(statistic, list | tuple) else [statistic]
    parts = [part for part in statistics if isinstance(part, Statistic)]
    if not parts or len(parts) < len(statistics):
        raise InputError(
            f"Expected an instance of a subclass of distsom.Statistic, or a list of them, not {statistic!r}."
        )
    fitted, call = None if model is None else fitted_value(model), request_of(y, sample_weight, classes="own")
    data = matching_rows(fitted, X, call) if fitted else dataset_of(X, call)
    if not fitted:
        data.warn_of_guesses()
    labels = {"classes": classes} if (classes := data.classes()) else {"targets": data.roles.get("label")}
    blocks = data.blocks(fitted.missing if fitted else "allow", columns=_columns(data, parts), **labels)
    checked, quantizer = _Checked(*parts, RowCheck(fitted)), fitted.quantizer if fitted else None
    with Progress(verbose) as progress:
        results = compute(blocks, checked, quantizer, progress, feature_names=data.features.names)
    return results[:-1] if isinstance(statistic, list | tuple) else results[0]


class _Checked(Together):
    """Sums that cannot be added are refused on one block too, so that a trial on little data finds the mistake."""

    def finalize(self, total: list[object]) -> list[object]:
        for part, sums in zip(self.parts, total, strict=True):
            if type(part).combine is Statistic.combine:
                part.combine(sums, sums)
        return super().finalize(total)

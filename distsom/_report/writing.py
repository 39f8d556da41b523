"""From a model and its data to the report's file."""

from collections.abc import Sequence

from .._answers.summaries import columns_of_by
from .._data import Location, PathLike, StorageOptions
from .._data.replacing import check_may_replace
from .._data.staging import written_whole
from .._dataset import Data, Names, request_of
from .._drawing.common import check_image_shape
from .._errors import InputError
from .._models.base import fitted_value, is_verbose
from .._models.kmeans.estimator import KMeans
from .._models.rbf.estimators import RBF
from .._models.som.estimator import SOM
from .._passes import matching_rows
from .._quantizer import Fitted
from .findings import find, with_stability
from .page import REPORT_FILE, page


def write_report(
    model: SOM | KMeans | RBF,
    X: Data,
    path: PathLike,
    *,
    y: "Data | None" = None,
    sample_weight: "Data | None" = None,
    by: Names | None = None,
    values: Names | None = None,
    image_shape: Sequence[int] | None = None,
    storage_options: StorageOptions = None,
) -> None:
    """Write one self-contained page that explains a model and its quality on `X`, in at most two passes.

    For a map or k-means, `by` names columns whose values are compared, as in `summarize`, and `values` those to
    show for each group. With `image_shape`, (height, width) or (height, width, 3), the nodes or centres are shown
    as images.
    """
    if not isinstance(model, SOM | KMeans | RBF):
        raise InputError(f"A report needs a distsom model, not {type(model).__name__}.")
    if (by is not None or values is not None) and isinstance(model, RBF):
        raise InputError(f"{'values' if by is None else 'by'} applies to a map or k-means, not to an RBF network.")
    fitted: Fitted = fitted_value(model)  # type: ignore[misc]
    if values is not None and isinstance(model, SOM) and fitted.groups is None:
        raise InputError("values are shown for each group, and this map has none. Call cluster_nodes.")
    call = request_of(
        y, sample_weight, classes=fitted.class_spelling, carried=columns_of_by(by), storage_options=storage_options
    )
    data = matching_rows(fitted, X, call)
    target = Location.of(path, storage_options)
    data.inputs.check_output(target)
    check_may_replace(target, REPORT_FILE)
    if image_shape is not None:
        check_image_shape(image_shape, model.n_features_in_)
    found = with_stability(fitted, find(model, data, by, values, is_verbose(model)))
    content = page(model, data, found, tuple(image_shape) if image_shape else None)
    with written_whole(target, REPORT_FILE) as file:
        file.write(content)

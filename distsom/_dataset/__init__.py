"""The public `Dataset`. It lies above the engines, since opening and writing data may take a pass."""

from .dataset import Dataset
from .opening import Data, Names, as_names, dataset_of, open_dataset, request_of

__all__ = ["Data", "Dataset", "Names", "as_names", "dataset_of", "open_dataset", "request_of"]

"""Labels that a binary format holds as bytes."""

from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from astropy.table import Table

import distsom
from tests.support import refused

pytestmark = [pytest.mark.usefixtures("in_tmp"), pytest.mark.filterwarnings("ignore::UserWarning:anndata")]
X, NAMES = np.arange(4.0), ["Müller", "Möller"]


def in_hdf5(labels):
    with h5py.File("a.h5", "w") as file:
        file["x"], file["name"] = X, np.array(labels * 2)
    return "a.h5"


def in_fits(labels):
    stand_ins = [letter * len(label) for letter, label in zip([b"q", b"w"], labels, strict=True)]
    Table({"x": X, "name": stand_ins * 2}).write("a.fits")
    content = Path("a.fits").read_bytes()
    Path("a.fits").write_bytes(content.replace(stand_ins[0], labels[0]).replace(stand_ins[1], labels[1]))
    return "a.fits"


def in_anndata(labels):
    with pd.option_context("future.infer_string", False):  # Not every anndata can write the strings of pandas 3.
        anndata.AnnData(X[:, None], {"name": pd.Categorical(["a", "b"] * 2)}).write_h5ad("a.h5ad")
    with h5py.File("a.h5ad", "a") as file:
        file["obs/name/categories"][:] = labels
    return "a.h5ad"


@pytest.mark.parametrize("write", [in_hdf5, in_fits, in_anndata])
@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_labels_are_utf8_unless_their_encoding_is_given(write, encoding):
    path = write([name.encode(encoding) for name in NAMES])

    def classes(**options):
        return distsom.RBFClassifier(2).fit(distsom.open_dataset(path, label="name", **options)).classes_.tolist()

    assert classes(encoding=encoding) == sorted(NAMES)
    if encoding == "utf-8":
        assert classes() == sorted(NAMES)
    else:
        with refused(rf"name.* {path} holds b'M\\xfcller', which is not UTF-8. Give its encoding"):
            classes()


@pytest.mark.filterwarnings("ignore:Columns that are not numeric")
@pytest.mark.parametrize("write", [in_hdf5, in_fits])
def test_a_column_that_is_not_used_may_be_in_any_encoding(write):
    model = distsom.KMeans(1).fit(write([name.encode("latin-1") for name in NAMES]))
    assert model.cluster_centers_.tolist() == [[1.5]]

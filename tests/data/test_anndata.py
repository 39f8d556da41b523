"""AnnData in files, stores and memory."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import distsom
from tests.support import refused, rows_of

pytestmark = [
    pytest.mark.usefixtures("in_tmp"),
    pytest.mark.filterwarnings("ignore::UserWarning:zarr", "ignore::UserWarning:anndata"),
]
N_CELLS = 17_000
COUNTS = np.random.default_rng(0).poisson(0.3, (N_CELLS, 6)).astype("f4")
GENES = ["CD3", "CD4", "CD8", "MS4A1", "LYZ", "depth"]


@pytest.fixture(autouse=True)
def plain_strings():
    """Not every anndata can write the strings of pandas 3."""
    with pd.option_context("future.infer_string", False):
        yield


def cells(matrix=sparse.csr_matrix):
    obs = pd.DataFrame(index=[f"cell-{i}" for i in range(N_CELLS)])
    obs["kind"] = pd.Categorical(np.array(["T", "B", None])[np.arange(N_CELLS) % 3])
    obs["depth"], obs["age"] = np.arange(N_CELLS), pd.array([None, *range(1, N_CELLS)], "Int64")
    data = anndata.AnnData(matrix(COUNTS), obs, pd.DataFrame(index=GENES))
    data.layers["doubled"], data.obsm["X_pca"] = matrix(2 * COUNTS), COUNTS[:, :2] + 1
    data.raw = data[:, :3].copy()
    return data


def stored(data, form):
    if form == "memory":
        return data
    data.write_zarr("a.zarr") if form == "zarr" else data.write_h5ad("a.h5", compression="gzip")
    return anndata.read_h5ad("a.h5", backed="r") if form == "backed" else f"a.{form}"


@pytest.mark.parametrize("matrix", [np.array, sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize("form", ["h5", "zarr", "memory", "backed"])
def test_each_matrix_with_its_names_and_observations(form, matrix):
    source = stored(cells(matrix), form)
    data = distsom.open_dataset(source)
    assert data.feature_names == GENES and data.n_blocks > 1
    assert data.left_out == {"kind": "obs", "obs.depth": "obs", "age": "obs", "obs_names": "id"}
    tables = {None: COUNTS, "doubled": 2 * COUNTS, "obsm/X_pca": COUNTS[:, :2] + 1, "raw": COUNTS[:, :3]}
    for table, expected in tables.items():
        np.testing.assert_array_equal(rows_of(distsom.open_dataset(source, table=table)), expected)
    model = distsom.KMeans(3, max_iter=2, random_state=0).fit(source)
    found = model.assign(source, keep=["kind", "obs.depth", "age"])
    found = found if form == "memory" else found.compute()
    assert found.index.tolist() == found.id.tolist() == [f"cell-{i}" for i in range(N_CELLS)]
    assert found.kind.iloc[:2].tolist() == ["T", "B"] and found.kind.isna().sum() == N_CELLS // 3
    assert found["obs.depth"].tolist() == list(range(N_CELLS)) and found.age.isna().sum() == 1
    np.testing.assert_allclose(found.distance, model.transform(COUNTS).min(axis=1), atol=1e-6)


@pytest.mark.parametrize("form", ["h5", "memory"])
def test_a_recipe_and_a_choice_of_genes_leave_the_rows_sparse(form):
    source = stored(cells(), form)
    data = distsom.open_dataset(
        source, features=["LYZ", "CD3", "CD4"], where="kind == 'T' and CD8 < 1", rescale="log1p(x)"
    )
    chosen = (np.arange(N_CELLS) % 3 == 0) & (COUNTS[:, 2] < 1)
    np.testing.assert_array_equal(rows_of(data), np.log1p(COUNTS[chosen][:, [4, 0, 1]]))
    model = distsom.SOM((2, 2), n_epochs=2).fit(data)
    model.predict_to(data, "nodes.csv")
    assert pd.read_csv("nodes.csv").id.tolist() == [f"cell-{i}" for i in np.flatnonzero(chosen)]
    table = model.summarize(source, by="kind", values="CD3", statistics="median")
    assert table.groupby("kind")["count"].sum()["B"] == 5667
    with refused("would fill the zeros"):
        distsom.open_dataset(source, rescale="x + 1")
    with refused("has no table 'counts'.*'layers/doubled'"):
        distsom.open_dataset(source, table="counts")


def test_repeated_gene_names_are_made_unique():
    with pytest.warns(UserWarning, match="several features named 'a'"):
        data = distsom.open_dataset(anndata.AnnData(COUNTS[:, :2], var=pd.DataFrame(index=["a", "a"])))
    assert data.feature_names == ["a", "a-1"]

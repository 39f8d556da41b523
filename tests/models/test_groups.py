import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score

import distsom
from distsom import SOM
from tests.support import refused, run

pytestmark = pytest.mark.usefixtures("in_tmp")


@pytest.mark.parametrize("n_groups", [1, 2, 7, 20])
def test_average_linkage_equals_scipys_on_repeated_nodes(n_groups, rng):
    nodes, weights = rng.normal(size=(48, 3)), rng.integers(4, size=48)
    som = SOM.from_codebook(nodes.reshape(6, 8, 3))
    for given in (None, weights):
        copies = np.repeat(np.arange(48), 1 if given is None else given)
        expected = hierarchy.fcluster(hierarchy.linkage(nodes[copies], "average"), n_groups, "maxclust")
        found = som.cluster_nodes(n_groups, method="average", weights=given).ravel()
        assert adjusted_rand_score(expected, found[copies]) == 1
    nearest = SOM.from_codebook(nodes[None, weights > 0]).predict(nodes)
    np.testing.assert_array_equal(found, found[weights > 0][nearest])
    with refused("exceeds the 2 nodes that have"):
        som.cluster_nodes(3, method="average", weights=np.arange(48) < 2)


@pytest.fixture
def line():
    """A map whose last node lies far from all rows."""
    SOM.from_codebook([[[0], [1], [10], [11], [100]]]).save("som.npz")
    np.save("x.npy", np.array([[0.0], [1], [1], [10], [11]]))


@pytest.mark.parametrize("method", ["ward", "average", "kmeans"])
def test_with_data_empty_nodes_take_no_part(method, line):
    for data, same in (([], [0, 0, 0, 0, 1]), (["x.npy"], [0, 0, 1, 1, 1])):
        run("group", "som.npz", *data, "--n-groups", 2, "--method", method, "-o", "g.npz")
        assert adjusted_rand_score(distsom.load_model("g.npz").node_groups_.ravel(), same) == 1


def test_a_group_without_rows_draws_a_warning(line):
    som = distsom.load_model("som.npz")
    with pytest.warns(UserWarning, match="groups have no rows: 'G2'"):
        som.cluster_nodes(3)
        som.summarize("x.npy", level="group")


@pytest.mark.parametrize(
    "text",
    [
        "group,name\n0,=T cells\n2,=T cells\n",
        "Name;Group\r\n=T cells;0\r\n=T cells;2\r\n;1\r\n",
        "0\t=T cells\n2\t=T cells\n",
    ],
)
def test_groups_are_named_and_merged(text, line, in_tmp):
    (in_tmp / "names.csv").write_bytes(text.encode())
    run("group", "som.npz", "--n-groups", 3, "-o", "g.npz")
    run("group", "g.npz", "--names", "names.csv", "-o", "named.npz")
    assert distsom.load_model("named.npz").node_groups_.tolist() == [["=T cells", "=T cells", "1", "1", "=T cells"]]
    run("summarize", "named.npz", "x.npy", "--level", "group", "-o", "t.csv")
    run("predict", "named.npz", "x.npy", "-o", "p.csv")
    assert pd.read_csv("t.csv").set_index("group")["count"].to_dict() == {"1": 2, "'=T cells": 3}
    assert pd.read_csv("p.csv").group[0] == "'=T cells"
    assert "has no group '2'" in run(
        "group", "som.npz", "--n-groups", 2, "--names", "names.csv", "-o", "g.npz", fails=True
    )

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import distsom
from distsom import plot
from tests.support import ODD_TEXTS, blobs, column, refused


@pytest.fixture(scope="module")
def pictures():
    X, y = blobs(200, 4, 4)
    data = distsom.open_dataset(pd.DataFrame(X, columns=ODD_TEXTS).assign(kind=np.array(ODD_TEXTS)[y]), label="kind")
    som, kmeans = distsom.SOM((3, 4), topology="hexagonal").fit(data), distsom.KMeans(3).fit(data)
    som.cluster_nodes(2)
    return {
        "u_matrix": [som],
        "hits": [som, som.evaluate(data)],
        "quantization_error": [som, som.evaluate(data)],
        "component_plane": [som, "a $_{ b"],
        "node_values": [som, np.arange(12)],
        "labels": [som, som.node_statistics(data)],
        "groups": [som],
        "prototypes": [som],
        "stars": [som, som.evaluate(data)],
        "heatmap": [som.summarize(data, level="group")],
        "shares": [kmeans.summarize(data, by="kind")],
        "transitions": [som.transitions(data)],
        "history": [kmeans],
        "stability": [kmeans.stability(data, n_refits=2)],
        "sweep": [distsom.sweep(kmeans, data, n_clusters=[2, 3], normalization=["none", "zscore"])],
        "cluster_sizes": [kmeans.evaluate(data)],
        "cluster_centers": [kmeans],
        "confusion_matrix": [distsom.RBFClassifier(9).fit(data).evaluate(data)],
        "residuals": [distsom.RBFRegressor(9).fit(X, y).evaluate(X, y)],
    }


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("name", plot.__all__)
def test_each_draws_on_the_axes_given_and_labels_its_colours(pictures, name):
    figure, ax = plt.subplots()
    assert getattr(plot, name)(*pictures[name], ax=ax) is ax and ax.has_data()
    figure.savefig(io.BytesIO())
    bars = [other.get_ylabel() or other.get_xlabel() for other in figure.axes if other is not ax]
    is_plain = name in ("history", "cluster_sizes", "sweep", "stars", "shares", "stability")
    assert all(bars) and len(bars) == (not is_plain)


@pytest.mark.parametrize(("topology", "corners"), [("rectangular", 4), ("hexagonal", 6)])
def test_cells_have_the_shape_of_the_grid_and_empty_ones_are_hollow(topology, corners):
    som = distsom.SOM.from_codebook([[[0], [1]], [[2], [3]]], topology=topology)
    hollow, filled = plot.hits(som, som.evaluate(column(0, 3, 3))).collections
    assert filled.get_array().tolist() == [1, 2] and len(hollow.get_paths()) == 2 and not len(hollow.get_facecolor())
    outline = filled.get_paths()[1].vertices[:-1]
    assert len(outline) == corners
    np.testing.assert_allclose(outline.mean(axis=0), [1, 1] if corners == 4 else [1.5, 0.75**0.5])


def test_a_component_plane_is_in_the_original_units():
    som = distsom.SOM((1, 2), normalization="zscore", sigma_end=0.01).fit(column(10, 30))
    assert sorted(plot.component_plane(som, 0).collections[1].get_array()) == pytest.approx([10, 30])


def test_what_cannot_be_drawn_is_named(pictures):
    [som] = pictures["groups"]
    with refused("no feature 'x'"):
        plot.component_plane(som, "x")
    with refused("one value for each node"):
        plot.node_values(som, [1, 2])
    with refused("image_shape"):
        plot.prototypes(som, image_shape=(3, 3))
    with refused("not fitted"):
        plot.u_matrix(distsom.SOM())


@pytest.mark.parametrize(("shape", "n_bars"), [((3, 4), 1), ((2, 2, 3), 0)])
def test_only_grey_images_have_a_colour_bar(rng, shape, n_bars):
    ax = plot.prototypes(distsom.SOM.from_codebook(rng.random((2, 2, 12))), image_shape=shape)
    assert len(ax.figure.axes) == 1 + n_bars


def test_a_heat_map_leaves_a_feature_that_does_not_differ_pale(rng):
    X = np.column_stack([np.repeat([0.0, 10.0], 500) + rng.normal(size=1000), 1e6 * rng.normal(size=1000)])
    table = distsom.SOM.from_codebook([[[0, 0], [10, 0]]]).summarize(X)
    painted = np.abs(plot.heatmap(table).images[0].get_array())
    assert painted[:, 0].min() > 0.9 and painted[:, 1].max() < 0.1


def test_the_tree_of_stars_joins_the_nearest_nodes():
    som = distsom.SOM.from_codebook([[[0, 0], [9, 9]], [[1, 1], [5, 5]]])
    ends = np.concatenate(plot.stars(som, layout="tree").collections[0].get_segments())
    assert sorted(np.unique(ends, axis=0, return_counts=True)[1]) == [1, 1, 2, 2]


def test_borders_part_only_different_groups():
    som = distsom.SOM.from_codebook(np.arange(4.0).reshape(2, 2, 1))
    som.node_groups_ = np.array([[0, 1], [0, 1]])
    sides = np.array(plot.groups(som).collections[2].get_segments())
    assert sides.shape == (2, 2, 2) and (sides[..., 0] == 0.5).all()

import base64
import io
import re
from collections import Counter

import dask.array as da
import numpy as np
import pandas as pd
import pytest

import distsom
from tests.support import ODD_TEXTS, blobs, ragged

WARNINGS = ("Many nodes are empty", "topographic error is high", "dominates the distance")


@pytest.fixture
def page(tmp_path):
    def write(model, X, **options):
        distsom.write_report(model, X, tmp_path / "report.html", **options)
        return (tmp_path / "report.html").read_text()

    return write


@pytest.mark.parametrize(
    "model", [distsom.SOM((1, 8)), distsom.KMeans(3), distsom.RBFClassifier(9), distsom.RBFRegressor(9)], ids=type
)
def test_the_data_is_read_at_most_twice(page, model):
    (X, y), reads = blobs(), Counter()

    def counted(block, block_id):
        reads[block_id] += 1
        return block

    lazy = da.from_array(X, (100, -1)).map_blocks(counted, meta=X[:0])
    assert page(model.fit(X, y), lazy, y=y).count("<img") >= 3
    assert len(reads) == 3 and max(reads.values()) <= 2


def test_each_warning_appears_when_it_holds(page, rng):
    def warned(som, X):
        text = page(som, X)
        return [warning in text for warning in WARNINGS]

    X = rng.random((2000, 2))
    som = distsom.SOM((6, 6)).fit(X)
    assert warned(som, X) == [False, False, False]
    assert warned(som, X / 2) == [True, False, False]
    assert not warned(som, X[:20])[0] and warned(distsom.SOM((6, 6)).fit(X[:20]), X[:20])[0]
    shuffled = rng.permutation(som.codebook_.reshape(-1, 2)).reshape(6, 6, 2)
    assert warned(distsom.SOM.from_codebook(shuffled), X) == [False, True, False]
    assert warned(distsom.SOM((1, 6)).fit(X * [1, 99]), X * [1, 99]) == [False, False, True]
    assert not any(warned(distsom.SOM((6, 6), normalization="zscore").fit(X * [1, 99]), X * [1, 99]))


def test_a_large_map_makes_a_small_page(page, rng):
    X = rng.normal(size=(20_000, 30))
    som = distsom.SOM.from_codebook(X[:900].reshape(30, 30, 30), topology="hexagonal")
    assert len(page(som, X, y=rng.integers(200, size=len(X))).encode()) < 5e6


def test_text_never_becomes_markup(page):
    X, y = blobs(n_classes=4)
    frame, labels = pd.DataFrame(X, columns=ODD_TEXTS), np.array(ODD_TEXTS)[y]
    som, net = distsom.SOM((2, 2)).fit(frame), distsom.RBFClassifier(9).fit(frame, labels)
    text = page(som, frame, y=labels)
    assert text.count("</script>") == text.count("<script") and "温度" in text
    for shown in (text, net.evaluate(frame, labels)._repr_html_()):
        assert "<b>x" not in shown and "&lt;b&gt;x" in shown


def test_short_displays():
    X, y = blobs()
    som = distsom.SOM((9, 9)).fit(X)
    assert repr(som) == "SOM(shape=(9, 9))" and "SOM" in som._repr_html_()
    assert "array of 9 × 9" in repr(som.evaluate(X, y)) and len(repr(som.node_statistics(X, y))) < 600


def downloaded(text, title):
    return pd.read_csv(io.BytesIO(base64.b64decode(re.search(rf'"{title}\.csv" href="[^,]*,([^"]*)', text)[1])))


def test_it_says_whether_these_are_the_training_rows(page, tmp_path):
    X = blobs()[0]
    distsom.SOM((2, 2)).fit(X).save(tmp_path / "som.npz")
    som = distsom.load_model(tmp_path / "som.npz")
    text = page(som, ragged(X))
    assert "These are the training rows" in text and ">None<" not in text
    assert "not the same as its 300 training rows" in page(som, X + 1)
    assert downloaded(text, "As used").set_index("setting").value["sigma_end"] == "0.7"


def test_the_tables_agree_with_summarize(page):
    X, y = blobs()
    data = distsom.open_dataset(pd.DataFrame(X).add_prefix("x").assign(site=np.array(["=1", "b", "c"])[y]))
    som = distsom.SOM((4, 4), normalization="zscore").fit(data)
    som.cluster_nodes(3)
    text, expected = page(som, data, by="site"), som.summarize(data, level="group")
    np.testing.assert_allclose(downloaded(text, "Groups")[["rows", "x2"]], expected[["count", "x2_mean"]])
    shares = downloaded(text, "Shares")
    expected = som.summarize(data, by="site", level="group").pivot(index="group", columns="site", values="share")
    np.testing.assert_allclose(shares[["site: =1", "site: b", "site: c"]], expected.fillna(0))
    assert "'=1" in downloaded(text, "Samples").site.tolist()


def test_many_classes_give_the_most_confused_pairs(page, rng):
    y = np.arange(2600) % 26
    X = np.column_stack([np.where(y == 7, 3, y), rng.random(len(y))]) * [9, 1]
    pairs = downloaded(page(distsom.SOMClassifier((1, 100)).fit(X, y), X, y=y), "Most confused pairs")
    assert {pairs["class"][0], pairs["other class"][0]} == {3, 7}


def test_k_means_shows_its_centres_as_images(page):
    X = blobs(n_features=6)[0]
    assert "Each centre as an image" in page(distsom.KMeans(3).fit(X), X, image_shape=(2, 3))


def test_wide_rows_make_a_small_page(page, rng):
    X = rng.normal(size=(1000, 3000)).astype(np.float32)
    som = distsom.SOM.from_codebook(X[:900].reshape(30, 30, -1))
    som.cluster_nodes(40)
    text = page(som, X)
    assert len(text.encode()) < 5e6 and "Of 3,000 features" in text

"""What a report says of samples, values, stability and scenes, against the data."""

import base64
import io
import re
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
import rasterio
from PIL import Image

import distsom
from distsom._drawing.common import percent
from distsom._report.wording import number
from tests.support import blobs, run

pytestmark = pytest.mark.usefixtures("in_tmp")


def table(page, title):
    found = re.search(rf'download="{re.escape(title)}.csv" href="data:text/csv;base64,([^"]*)"', page)
    return pd.read_csv(io.BytesIO(base64.b64decode(found[1])))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Six samples of three kinds of row. Treatment raises `signal` in one kind, and the last sample is noisier."""
    folder, rng, frames = tmp_path_factory.mktemp("study"), np.random.default_rng(0), []
    sheet = pd.DataFrame({"file": [f"{n}.csv" for n in range(6)], "arm": ["control", "treated"] * 3})
    for file, arm in sheet.itertuples(index=False):
        kind = rng.choice(3, 300, p=[0.5, 0.3, 0.2] if arm == "control" else [0.2, 0.4, 0.4])
        frame = pd.DataFrame(
            20 * np.eye(3)[kind] + rng.normal(size=(300, 3)) * (1 + (file == "5.csv")), columns=[*"abc"]
        )
        frame["signal"] = rng.normal(size=300) + 4 * (kind == 1) * (arm == "treated")
        frame.to_csv(folder / file, index=False)
        frames.append(frame.assign(name=file, arm=arm))
    options = {"samples": sheet, "features": [*"abc"], "by": "arm", "values": "signal", "n_groups": 3, "shape": (4, 4)}
    found = distsom.explore(f"{folder}/*.csv", folder / "out", verbose=False, **options)
    rows = pd.read_parquet(folder / "out" / "rows.parquet")
    return found, (folder / "out" / "report.html").read_text(), pd.concat(frames).reset_index().join(rows)


def test_each_row_says_which_row_of_which_file_it_is(study):
    *_, rows = study
    assert (rows.file == rows.name).all()
    assert (rows.file_row == rows["index"]).all()


def test_conditions_stand_side_by_side_with_samples_as_the_unit(study):
    _, page, rows = study
    shares = rows.groupby(["arm", "name"]).group.value_counts(normalize=True).groupby(["group", "arm"]).mean().unstack()
    signal = rows.groupby(["group", "arm", "name"]).signal.mean().groupby(["group", "arm"]).mean().unstack()
    for title, expected in (("Shares", shares), ("signal by group", signal)):
        np.testing.assert_allclose(table(page, title).iloc[:, 1:], expected)
        assert f"largest difference is in group G{(expected.control - expected.treated).abs().idxmax()}:" in page
    np.testing.assert_allclose(table(page, "Means").iloc[:, 1:], rows.groupby("arm")[[*"abc"]].mean().T)
    commonest = pd.crosstab(rows.group, rows.arm).idxmax(axis=1)
    assert table(page, "Groups")["commonest arm"].tolist() == commonest.tolist()


def test_a_batch_that_does_not_fit_stands_out(study):
    _, page, rows = study
    fit = table(page, "Samples").set_index("file").sort_index()
    np.testing.assert_allclose(fit["mean distance"], rows.groupby("name").distance.mean())
    assert fit["share of outliers"].mean() == pytest.approx(0.01, abs=0.002)
    assert "as another batch would: treated, 5.csv.</p>" in page


def test_steady_groups_are_called_so_and_others_are_marked(study, rng):
    found, page, _ = study
    assert found.groups.jaccard.min() > 0.95
    assert "all groups come back" in page
    sliced = distsom.explore(rng.normal(size=(1000, 7)), "out", shape=(5, 5), verbose=False)
    page, is_shaky = Path("out/report.html").read_text(), sliced.groups.jaccard < 0.6
    assert f"{is_shaky.sum()} of the 8 groups do not come back" in page
    assert table(page, "Groups").group.str.endswith("*").tolist() == is_shaky.tolist()


def test_notebooks_show_a_picture_and_text_is_brief(study):
    found, (X, y) = study[0], blobs()
    kmeans, network = distsom.KMeans(3).fit(X), distsom.RBFClassifier(3).fit(X, np.array(["<b>", "b", "c"])[y])
    results = [kmeans.evaluate(X), network.evaluate(X, network.predict(X)), distsom.SOM((2, 2)).fit(X).evaluate(X)]
    for value in (found, found.model, found.stability, *results):
        assert '<img alt="' in value._repr_html_() and "<b>" not in value._repr_html_()
        assert len(repr(value).splitlines()) < 20
    assert "G2" in repr(found) and "<img" in found.model._repr_mimebundle_()["text/html"]
    assert "<img" not in distsom.SOM()._repr_html_()


def test_the_groups_are_drawn_on_the_scene_in_the_rasters_colours(rng, monkeypatch):
    monkeypatch.setattr("distsom._report.scene._LONGEST_SIDE", 30)
    bands = (rng.normal(50, 2, (3, 40, 60)) + 100 * (np.arange(60) >= 20)).astype("u1")
    bands[:, :10] = 0
    place = {"crs": "EPSG:32632", "transform": rasterio.Affine(30, 0, 0, 0, -30, 0), "nodata": 0}
    with rasterio.open("scene.tif", "w", "GTiff", 60, 40, 3, dtype="uint8", **place) as scene:
        scene.write(bands)
    distsom.explore("scene.tif", "out", shape=(2, 2), n_groups=2, verbose=False)
    run("predict", "out/som.npz", "scene.tif", "-o", "groups.tif")
    page = Path("out/report.html").read_text()
    source = unquote(re.search(r'alt="Groups on the scene" src="([^"]*)"', page)[1])
    drawn = np.asarray(Image.open(io.BytesIO(base64.b64decode(re.search(r'png;base64,([^"]*)', source)[1]))))
    with rasterio.open("groups.tif") as raster:
        expected = np.array([[raster.colormap(1)[value] for value in line] for line in raster.read(1)[::2, ::2]])
    np.testing.assert_array_equal(drawn[5:], expected[5:])
    assert not drawn[:5, :, 3].any()
    assert "judged here on 1800 rows of scene.tif. The other 600" in page


def test_confused_pairs_sum_both_directions():
    truth, predicted = np.repeat([[0, 1], [1, 0], [2, 3], [3, 3], [2, 2]], [4, 4, 5, 9, 9], axis=0).T
    som = distsom.SOM.from_codebook(np.arange(4.0).reshape(1, 4, 1)).calibrate(np.arange(4.0)[:, None], [*"abcd"])
    distsom.write_report(som, 1.0 * predicted[:, None], "r.html", y=np.array([*"abcd"])[truth])
    pairs = table(Path("r.html").read_text(), "Most confused pairs")
    assert pairs.iloc[:, :5].to_numpy().tolist() == [["a", "b", 8, 4, 4], ["c", "d", 5, 5, 0]]


def test_years_and_shares_are_written_as_people_do():
    assert list(map(number, (2007, 12_345.6))) == ["2007", "12,346"]
    assert list(map(percent, (0, 0.0003717, 0.997, 0.9999, 1))) == ["0%", "<0.1%", "99.7%", ">99.9%", "100%"]


def report_of(rows, **options):
    model = distsom.KMeans(3, random_state=0).fit(blobs(3000, 3)[0])
    distsom.write_report(model, distsom.open_dataset(rows, features=[*"abc"]), "page.html", **options)
    return Path("page.html").read_text()


def test_chance_makes_no_batch_and_a_majority_is_still_one():
    rows = pd.DataFrame(blobs(3000, 3)[0], columns=[*"abc"])
    assert "None lies much farther" in report_of(rows[:600].assign(name=np.arange(600) % 40), by="name")
    rows.loc[1000:] += 6
    assert "another batch would: y; z." in report_of(rows.assign(name=np.repeat([*"xyz"], 1000)), by="name")


def test_a_headline_rests_on_enough_rows_of_named_conditions(rng):
    rows = pd.DataFrame(blobs(3000, 3)[0], columns=[*"abc"]).assign(value=rng.normal(size=3000))
    rows["arm"] = np.repeat(["tiny", None, "one", "other"], [3, 997, 1000, 1000])
    rows.loc[:999, "value"] += 50
    headlines = re.findall("The largest difference.*", report_of(rows, by="arm", values="value"))
    assert len(headlines) == 2 and not any("tiny" in text or "missing" in text for text in headlines)

"""What `explore` recognises in raw data, what it says of that, and how it is undone."""

import shlex
from pathlib import Path

import flowio
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import distsom
from tests.support import bits, blobs, run

pytestmark = pytest.mark.usefixtures("in_tmp")
SPILL = np.array([[1, 0.3, 0], [0.05, 1, 0.2], [0, 0.1, 1]])
FLOW = {"FSC-A": "", "SSC-A": "", "FL1-A": "CD3", "FL2-A": "CD4", "FL3-A": "CD8", "FL3-W": "", "Time": ""}
MATRIX = {"spillover": ",".join(["3,FL1-A,FL2-A,FL3-A", *map(str, SPILL.ravel())])}


@pytest.fixture(autouse=True)
def no_pictures(monkeypatch):
    monkeypatch.setattr("distsom._report.pictures.Gallery.draw", lambda *_: [])


def explore(data, **options):
    return distsom.explore(data, "out", shape=(2, 2), verbose=False, **options)


def features(found):
    return list(found.model.feature_names_in_)


def recipe(found):
    return found.model._setup.recipe.arguments()


def write_fcs(events, channels, path="a.fcs", **keywords):
    with open(path, "wb") as file:
        flowio.create_fcs(file, np.ravel(events).tolist(), list(channels), list(channels.values()), keywords)
    return path


def flow(rng, prepare=lambda dyes: dyes @ SPILL):
    dyes = np.eye(3)[rng.integers(3, size=600)] * rng.lognormal(9, 0.5, (600, 1)) + rng.normal(0, 40, (600, 3))
    return np.column_stack([rng.uniform(5e4, 1e5, (600, 2)), prepare(dyes), rng.uniform(5e4, 1e5, 600), range(600)])


def test_raw_flow_data_is_compensated_and_rescaled_without_its_scatter(rng):
    found = explore(write_fcs(events := flow(rng), FLOW, **MATRIX))
    assert features(found) == ["CD3", "CD4", "CD8"] and found.model._setup.normalization.name == "none"
    expected = np.arcsinh(events[:, 2:5] @ np.linalg.inv(SPILL) / 150).mean(axis=0)
    means = found.groups.share @ found.groups[["CD3_mean", "CD4_mean", "CD8_mean"]]
    np.testing.assert_allclose(means, expected, rtol=1e-4)
    top = Path("out/report.html").read_text().partition("<h2>")[0]
    assert all(undo in top for undo in ("--no-compensate", "--rescale x", "--features"))


@pytest.mark.parametrize(
    ("prepare", "expected"),
    [(lambda dyes: dyes, {"rescale": "arcsinh(x / 150)"}), (lambda dyes: np.arcsinh(dyes / 150), {})],
)
def test_what_has_been_done_is_not_done_again(rng, prepare, expected):
    assert recipe(explore(write_fcs(flow(rng, prepare), FLOW, **MATRIX))) == expected


def test_what_the_user_has_rescaled_or_derived_is_left_so_and_the_other_markers_are_not(rng):
    found = explore(write_fcs(flow(rng), FLOW), rescale={"FL1-A": "x / 1e4"}, derive={"q": "arcsinh(CD4 / 50)"})
    assert recipe(found)["rescale"] == {"FL1-A": "x / 1e4", "CD4": "arcsinh(x / 150)", "CD8": "arcsinh(x / 150)"}


def test_a_blank_tube_is_not_taken_for_compensated(rng):
    events = flow(rng, lambda dyes: rng.normal(0, 40, dyes.shape))
    assert recipe(explore(write_fcs(events, FLOW, **MATRIX)))["compensate"]


def test_of_a_pulse_the_stained_height_or_else_the_area_is_the_marker(rng):
    channels = {"FL1-H": "CD8", "FL1-A": "", "FL2-A": "", "FL2-H": "", "FL3-H": "", "FL3-W": ""}
    assert features(explore(write_fcs(rng.exponential(500, (300, 6)), channels))) == ["CD8", "FL2-A", "FL3-H"]


def test_files_of_which_only_some_have_a_matrix_are_left_alike(rng):
    found = explore([write_fcs(flow(rng), FLOW, **MATRIX), write_fcs(flow(rng), FLOW, "b.fcs")])
    assert "compensate" not in recipe(found) and "1 of the files" in found.choices["spillover"]


def test_mass_cytometry_has_its_own_scale_and_housekeeping(rng):
    channels = {"Event_length": "", "Nd142Di": "142Nd_CD19", "Nd143Di": "143Nd", "Er170Di": "CD3"}
    channels |= {"Ir191Di": "DNA1_Ir191", "Pt195Di": "195Pt_Cisplatin_Viability", "Center": ""}
    found = explore(write_fcs(rng.exponential(50, (300, 7)), channels))
    assert features(found) == ["142Nd_CD19", "CD3"] and recipe(found) == {"rescale": "arcsinh(x / 5)"}


def test_each_choice_is_undone_by_the_option_that_it_names(rng):
    write_fcs(flow(rng), FLOW, **MATRIX)
    undo = ["--no-compensate", "--rescale", "x", "--features", "FSC-A,CD3", "--normalization", "none"]
    assert "To undo" not in run("explore", "a.fcs", "-o", "out", "--shape", "2x2", *undo)
    model = distsom.load_model("out/som.npz")
    assert model._setup.recipe.arguments() == {"rescale": "x"} and list(model.feature_names_in_) == ["FSC-A", "CD3"]


def test_ids_counters_and_parts_of_dates_are_no_features(rng):
    n = 200
    others = {
        "year": rng.integers(2007, 2010, n),
        "SurveyYear": rng.integers(1990, 2020, n),
        "month": rng.integers(1, 13, n),
        "day_of_week": rng.integers(7, size=n),
        "visit_date": 20240100 + rng.integers(1, 29, n),
        "patient_id": rng.integers(10**6, size=n),
        "Sample Number": np.arange(n) % 70,
        "n": np.sort(rng.choice(230, n, replace=False)),
    }
    kept = {
        "visits_per_month": rng.integers(12, size=n),
        "years": rng.integers(40, size=n),
        "age_yr": rng.integers(18, 90, n),
        "sleep_hr": rng.integers(4, 11, n),
        "Mo": rng.integers(12, size=n),
        "hr": rng.integers(50, 120, n),
        "day": rng.normal(10, 1, n),
        "mass": rng.integers(1900, 2100, n),
    }
    frame = pd.DataFrame(others | kept).astype(float).mask(rng.random((n, 16)) < 0.03)
    assert features(explore(frame)) == list(kept)


@pytest.fixture
def survey(rng):
    frame = pd.DataFrame({"mag, u": rng.normal(24, 1, 400), "percent": np.linspace(0, 99, 400).round(1)})
    frame = frame.assign(depth=rng.uniform(0, 5e4, 400), income=rng.lognormal(10, 1.5, 400), kind=[1, 99] * 200)
    frame.loc[:9, "mag, u"], frame.loc[20, "depth"] = 99, -9999
    frame.to_csv("survey.csv", index=False)
    return frame


def test_a_code_is_missing_only_in_the_columns_where_it_lies_far_out(survey):
    found = explore("survey.csv")
    assert recipe(found) == {"missing_values": {"mag, u": [99], "depth": [-9999]}}
    changed = np.asarray(found.model.impute("survey.csv")).round(3) != survey.to_numpy().round(3)
    assert changed.sum(axis=0).tolist() == [10, 0, 1, 0, 0]
    assert "'income'" in found.choices["normalisation"] and "depth" not in found.choices["normalisation"]
    assert not recipe(explore("survey.csv", missing_values=[]))


def test_codes_are_found_in_ratings_beside_outliers_and_in_whatever_shapes_the_results(rng):
    frame = pd.DataFrame(rng.normal(22, 1, (300, 4)), columns=["u", "g", "shown", "scaled"])
    frame = frame.assign(rating=rng.integers(1, 6, 300), price=rng.uniform(1, 40, 300))
    frame.loc[0], frame.loc[1, "u"] = [99, 22, -999, 22, -9999, 99.99], 70
    options = {"derive": {"ug": "u - g"}, "rescale": {"scaled": "log(x)"}, "values": "shown"}
    found = explore(frame, features=["ug", "scaled", "rating", "price"], **options)
    assert recipe(found)["missing_values"] == {"rating": [-9999], "shown": [-999], "u": [99]}


def test_a_code_that_the_sample_lacks_is_found_in_an_array_too(rng):
    X = rng.normal(size=(60_000, 2)).astype("f4")
    X[-1, 1] = -999.9
    found = explore(X)
    assert recipe(found) == {"missing_values": [-999.9]} and np.isnan(found.model.transform([[-999.9] * 2])).all()


def test_the_printed_commands_prepare_the_data_alike(survey):
    printed = run("explore", "survey.csv", "-o", "out", "--shape", "2x2")
    first, (_, _, block) = distsom.load_model("out/som.npz"), printed.partition("These commands")
    assert "# Codes: 99 in 'mag, u'; -9999 in 'depth'" in block and "--missing-values NaN" in block
    for line in [line for line in block.splitlines() if line.startswith("  distsom")][:2]:
        run(*shlex.split(line)[1:])
    assert bits(distsom.load_model("out/som.npz")) == bits(first)
    assert "codes:" not in run("explore", "survey.csv", "-o", "out", "--shape", "2x2", "--missing-values", "NaN")


@pytest.mark.parametrize("path", ["era5.nc", "era5.zarr"])
@pytest.mark.parametrize("calendar", ["standard", "360_day"])
def test_a_fields_samples_run_along_its_axis_of_dates(path, calendar):
    axes = {"valid_time": xr.date_range("2020", periods=30, calendar=calendar), "y": [0, 1], "x": [0, 1]}
    field = xr.DataArray(blobs(30)[0].reshape(30, 2, 2), axes, name="t2m")
    field.to_netcdf(path) if path.endswith("nc") else field.to_zarr(path)
    found = explore(path)
    assert found.groups["count"].sum() == 30 and "--sample-dims valid_time" in found.commands[0]

import types

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import distsom
from tests.support import DISTANCES, NORMALIZATIONS, SAMPLES, column, ragged, refused

AMBER = dict(np.load(SAMPLES / "amber.npz"))


def assert_as_amber(result, key):
    recorded = {name.removeprefix(f"{key}."): value for name, value in AMBER.items() if name.startswith(f"{key}.")}
    (frame,) = dask.compute(result.classification_map)
    assert len(recorded) == 17
    for name in recorded.keys() - {"weights", "transformed"}:
        found = frame[name] if name in frame else getattr(result, name)
        np.testing.assert_allclose(found, recorded[name], atol=1.0001e-5, rtol=0, err_msg=name)
    assert frame["labels"].tolist() == list(range(53)) and frame["data"].tolist() == AMBER["rows"].tolist()


@pytest.mark.parametrize("normalization", NORMALIZATIONS)
@pytest.mark.parametrize("distance", DISTANCES)
def test_every_attribute_equals_ambers(distance, normalization):
    band = 2 if distance == "dtw" else None
    som = distsom.SOM((4, 4), n_epochs=1, sigma_start=2, distance=distance, dtw_band=band, normalization=normalization)
    som.fit(ragged(AMBER["train"])).codebook_ = AMBER[f"{distance}.{normalization}.weights"]
    assert_as_amber(distsom.Classification(som, ragged(AMBER["rows"], 3)), f"{distance}.{normalization}")


def test_an_amber_map_is_taken_by_its_attributes():
    mean, std, weights = AMBER["train"].mean(axis=0), AMBER["train"].std(axis=0), AMBER["cosine.zscore.weights"]
    trained = types.SimpleNamespace(
        weights=weights,
        map_size=4,
        neighbourhood=2,
        distance="cosine",
        dtw_band=None,
        transform=lambda x: (x - mean) / std,
    )
    assert_as_amber(distsom.Classification(trained, ragged(AMBER["rows"])), "cosine.zscore")
    with refused("no 'weights'"):
        distsom.Classification(object(), AMBER["rows"])


@pytest.mark.parametrize("normalization", ["none", "zscore", "robust", "01scale", "l2"])
def test_a_map_that_amber_saved_opens(normalization):
    som = distsom.load_model(SAMPLES / f"amber-{normalization}.json")
    assert_as_amber(distsom.Classification(som, AMBER["rows"]), f"manhattan.{normalization}")


@pytest.mark.parametrize("lazy", [False, True])
def test_tags_and_other_stay_beside_their_rows(lazy):
    som, data = distsom.SOM.from_codebook([[[0], [10]]]), np.array([[7.0, 9], [8, 1]])
    other = pd.DataFrame({"big": [2**53 + 1, 5], "name": ["a", "b"]}, index=[10, 11])
    result = distsom.Classification(
        som, *((ragged(data), dd.from_pandas(other, 2)) if lazy else (data, other)), tagged=True
    )
    assert "classification_map" not in vars(result) and dask.is_dask_collection(result.classification_map) == lazy
    frame, labels, rows = dask.compute(
        result.classification_map, result.classification_labels, result.classification_data
    )
    assert frame.to_dict("list") == {
        "labels": [7, 8], "data": [[9], [1]], "x": [0, 0], "y": [1, 0], "dist": [1, 1], **other.to_dict("list")
    }  # fmt: skip
    assert labels.tolist() == [7, 8] and rows.tolist() == [[9], [1]]


def test_only_the_distances_map_is_rounded():
    result = distsom.Classification(distsom.SOM.from_codebook([[[0]]]), column(1e-6))
    assert (result.distances_map.item(), result.quantization_error) == (0, 1e-6)

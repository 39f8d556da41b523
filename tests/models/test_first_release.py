"""What the first release stored still opens, and gives the same answers."""

import pickle
import shutil

import numpy as np
import pytest

import distsom
from tests.samples import first_release
from tests.samples.first_release import FOLDER, FRAME, SMALL
from tests.support import PLAIN, before_each_pass, rows_of

RECORD = dict(np.load(FOLDER / "results.npz"))
pytestmark = pytest.mark.filterwarnings("ignore:Columns that are not numeric")


def assert_as_recorded(found, name):
    np.testing.assert_allclose(found, RECORD[name], rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("name", first_release.pickled_models())
def test_pickled_models_open(name):
    expected, label = first_release.pickled_models()[name]
    model = pickle.loads((FOLDER / f"{name}.pickle").read_bytes())
    then = {"n_passes": None} | ({"normalization": "none"} if name == "regressor" else {})
    then |= PLAIN if name in ("regressor", "classifier") else {}
    assert type(model) is type(expected) and model.get_params() == expected.get_params() | (
        then if name != "network" else {}
    )
    data = distsom.open_dataset(FRAME[:200], label=label)
    for found in (model, pickle.loads(pickle.dumps(model))):
        assert_as_recorded(np.append(found.transform(FRAME[:3]), found.score(data)), f"pickled-{name}")
    if name == "som":
        assert model.node_groups_.shape == (2, 3) and model.labels_.tolist() == model.predict(data).tolist()


def test_an_unfitted_model_and_a_result_unpickle():
    assert len(pickle.loads((FOLDER / "unfitted.pickle").read_bytes()).fit(first_release.X).cluster_centers_) == 5
    assert pickle.loads((FOLDER / "quality.pickle").read_bytes()).r2 == pytest.approx(RECORD["pickled-network"][-1])


@pytest.mark.parametrize("name", first_release.resumable())
def test_checkpoints_of_every_phase_resume_without_repeating_passes(name, tmp_path):
    model, arguments = first_release.resumable()[name]
    given, stored = arguments(tmp_path), sorted(FOLDER.glob(f"{name}-*.ckpt"))
    assert len(stored) > 1
    for path in stored:
        passes = []
        with before_each_pass(passes.append):
            model.fit(*given, checkpoint=shutil.copy(path, tmp_path))
        # The first release counted the pass that only fills labels_, if the best start came from the checkpoint.
        assert 0 <= RECORD[f"passes-{path.stem}"] - len(passes) <= (name == "kmeans"), path.name
        assert_as_recorded(np.asarray(model.transform(given[0]))[:3], f"resumed-{name}")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["converted.zarr", "converted-parts", "converted.parquet"])
def test_converted_data_opens_though_chunks_of_zeros_were_omitted(name):
    data = distsom.open_dataset(FOLDER / name)
    assert data.left_out == {"kind": "label", "key": "id"}
    np.testing.assert_array_equal(rows_of(data), SMALL[["x", "y"]])
    assert distsom.SOM((1, 1)).fit(data).node_statistics(data).classes.tolist() == [0]

from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import ray

import distsom
from distsom._data.readers import ray_data
from tests.support import bits, blobs, refused

X = blobs(900)[0].astype(np.float32)
FRAME = pd.DataFrame({"key": range(900), "size": X[:, 0], "vector": list(X[:, 1:])})


@pytest.fixture(scope="module")
def dataset():
    """Of tensors, and with an empty block."""
    with distsom.connect("ray", n_workers=2, memory_limit=200 * 2**20):
        ray.data.DataContext.get_current().execution_options.preserve_order = True
        keys = ray.data.range(1200, override_num_blocks=4).filter(lambda row: row["id"] < 900)
        rows = X  # So that the function travels by value.
        yield keys.map_batches(
            lambda batch: {"key": batch["id"], "size": rows[batch["id"], 0], "vector": rows[batch["id"], 1:]}
        ).materialize()


def fitted(data):
    return distsom.KMeans(3, random_state=0).fit(distsom.open_dataset(data, id="key"))


def test_a_dataset_is_a_source_that_the_driver_never_reads(dataset, tmp_path):
    with mock.patch.object(ray_data.ray, "get", side_effect=ray.get) as fetched:
        model = fitted(dataset)
        model.predict_to(dataset, tmp_path / "out.parquet")
    asked = [own for call in fetched.call_args_list for own in np.ravel(call.args[0])]
    assert not set(asked) & set(dataset.to_arrow_refs())
    np.testing.assert_allclose(model.cluster_centers_, fitted(FRAME).cluster_centers_, rtol=1e-5)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), model.assign(FRAME))
    with distsom.connect(), refused('connect."ray". first'):
        fitted(dataset)


@pytest.mark.parametrize("batch_format", ["numpy", "pandas", "pyarrow"])
def test_assign_takes_batches_in_every_format(dataset, batch_format):
    model = fitted(FRAME)
    found = dataset.map_batches(model.assign, batch_format=batch_format, batch_size=250).to_pandas()
    assert bits(found.cluster.to_numpy(int)) == bits(model.predict(FRAME).astype(int))
    assert found.id.tolist() == FRAME.key.tolist()
    batch = dataset.take_batch(5, batch_format=batch_format)
    empty = {name: cells[:0] for name, cells in batch.items()} if batch_format == "numpy" else batch[:0]
    assert model.assign(empty).dtypes.equals(model.assign(batch).dtypes) and model.assign(empty).empty


def test_a_dict_of_arrays_and_arrows_tensors_are_frames():
    model, columns = fitted(FRAME), {"key": np.arange(900), "size": X[:, 0], "vector": X[:, 1:]}
    tensors = pa.table(columns | {"vector": pa.FixedShapeTensorArray.from_numpy_ndarray(X[:, 1:].copy())})
    for batch in (columns, tensors, tensors.to_batches()[0]):
        pd.testing.assert_frame_equal(model.assign(batch), model.assign(FRAME))
    with refused("differ in length"):
        model.assign(columns | {"key": np.arange(5)})


def test_a_node_with_another_version_is_refused_by_name(dataset):
    words = f"The Ray node .* has distsom {distsom.__version__}, but the driver has 9"
    with mock.patch("distsom._execution.engines.base.__version__", "9.9.9"), pytest.raises(ImportError, match=words):
        distsom.connect("ray")
    with mock.patch("distsom._execution.engines.ray.__version__", "9.9.9"), pytest.raises(ImportError, match=words):
        fitted(FRAME)  # As if the node had joined later.

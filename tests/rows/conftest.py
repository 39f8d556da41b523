import datetime
from decimal import Decimal

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import distsom
from distsom._data import table as tables
from tests.support import ODD_TEXTS, blobs

N_ROWS = 3000


@pytest.fixture(autouse=True)
def many_blocks(monkeypatch):
    monkeypatch.setattr(tables, "_FEWEST_ROWS", 500)


@pytest.fixture(scope="session")
def documents():
    """Columns whose types a careless copy would change."""
    X, y = blobs(N_ROWS, 6, 5)
    numbers = np.arange(N_ROWS)
    return pa.table({
        "key": pa.array(2**60 + numbers),
        "text": pa.array([f"{ODD_TEXTS[i % 4]} {i}" for i in numbers], pa.large_string(), mask=numbers % 7 == 0),
        "vector": pa.FixedSizeListArray.from_arrays(X.astype("f4").ravel(), 6),
        "kind": pa.array(np.array(list("abcde"))[y]).cast(pa.large_string()),
        "year": pa.array(2000 + numbers % 3, pa.int16(), mask=numbers < 600),
        "tags": [["x"] * (i % 3) for i in numbers],
        "price": [Decimal(int(i)) / 100 for i in numbers],
        "day": [datetime.date(2020, 1 + i % 12, 1) for i in numbers],
        "place": [{"x": int(i), "name": "n"} for i in numbers],
    })  # fmt: skip


@pytest.fixture(scope="session")
def file(documents, tmp_path_factory):
    path = tmp_path_factory.mktemp("documents") / "documents.parquet"
    pq.write_table(documents, path, row_group_size=500)
    return path


@pytest.fixture(scope="session")
def kmeans(file):
    return distsom.KMeans(20, random_state=0).fit(distsom.open_dataset(file, features="vector", id="key"))


@pytest.fixture(scope="session")
def som(file):
    model = distsom.SOM((3, 4)).fit(distsom.open_dataset(file, features="vector", id="key"))
    model.cluster_nodes(3)
    return model


@pytest.fixture
def store():
    """The URL of an empty folder that, as in an object store, cannot be moved in one step."""
    fs = fsspec.filesystem("memory")
    yield "memory://bucket", fs
    fs.rm("memory://bucket", recursive=True)

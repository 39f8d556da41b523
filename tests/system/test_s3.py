import functools
import os
import zipfile
from collections import Counter

import pandas as pd
import pytest
import zarr

import distsom
from tests.support import bits, blobs, rows_of, run, small_tasks
from tests.web import relaying


@pytest.fixture(scope="module")
def frame(s3):
    X, y = blobs(30_000)
    frame = pd.DataFrame(X).add_prefix("x").assign(kind=y, key=range(2**53, 2**53 + len(y)))
    for name in ("rows/", "rows.zarr"):
        distsom.open_dataset(frame, label="kind", id="key").write(f"s3://bucket/{name}")
    frame.to_csv("s3://bucket/rows.csv.gz", index=False)
    return frame


@pytest.mark.parametrize("engine", ["threads", "dask", "ray"])
def test_a_fit_reads_from_and_writes_to_the_bucket(s3, frame, engine, tmp_path):
    out, som = f"s3://bucket/{engine}", distsom.SOM((4, 4), n_epochs=3)
    with distsom.connect(engine, n_workers=2):
        som.fit("s3://bucket/rows.zarr", checkpoint=f"{out}/run.ckpt").save(f"{out}/som.npz")
        for source, target in (("rows/*.parquet", "nodes.zarr"), ("rows.zarr", "nodes.parquet"), ("rows/", "nodes/")):
            som.predict_to(f"s3://bucket/{source}", f"{out}/{target}")
        with small_tasks(2**18, n_compared=2000):
            som.predict_to("s3://bucket/rows/", f"{out}/by-node/", partition_by="node", keep="*")
            som.duplicates_to("s3://bucket/rows/", f"{out}/duplicates/", within=0.1)
    with small_tasks(2**18, n_compared=2000):
        som.duplicates_to("s3://bucket/rows/", tmp_path / "duplicates.parquet", within=0.1)
    pd.testing.assert_frame_equal(*map(pd.read_parquet, (f"{out}/duplicates/", tmp_path / "duplicates.parquet")))
    assert pd.read_parquet(f"{out}/by-node/").sort_values("id").node.tolist() == som.predict(frame).tolist()
    assert len(rows_of(distsom.open_dataset(f"{out}/by-node/", features="x0"))) == len(frame)
    assert bits(distsom.load_model(f"{out}/som.npz")) == bits(
        distsom.SOM((4, 4), n_epochs=3).fit("s3://bucket/rows.zarr")
    )
    nodes = som.predict(frame).tolist()
    assert zarr.open(f"{out}/nodes.zarr", mode="r")["node"][:].tolist() == nodes
    for name in ("nodes.parquet", "nodes/"):
        written = pd.read_parquet(f"{out}/{name}")
        assert written.node.tolist() == nodes and written.id.tolist() == frame.key.tolist()
    assert not [path for path in s3.find(out) if "partial" in path]


def test_no_credential_reaches_a_log_a_model_or_a_report(s3, frame, in_tmp, capfd):
    secret = os.environ["AWS_SECRET_ACCESS_KEY"]
    options = {"key": os.environ["AWS_ACCESS_KEY_ID"], "secret": secret}
    data = distsom.open_dataset("s3://bucket/rows.csv.gz", label="kind", id="key", storage_options=options)
    som = distsom.SOM((3, 3), n_epochs=2, verbose=True).fit(data, checkpoint="run.ckpt")
    som.save("som.npz")
    distsom.write_report(som, data, "report.html")
    with pytest.raises((ValueError, OSError)) as error:
        distsom.open_dataset("s3://bucket/rows.zarr", storage_options=options | {"secret": secret + "x"})
    signed = s3.sign("bucket/absent.parquet")
    texts = [str(error.value), repr(data), str(data.info()), *capfd.readouterr(), (in_tmp / "report.html").read_text()]
    texts += [str(zipfile.ZipFile(name).read("header.npy")) for name in ("som.npz", "run.ckpt")]
    texts += [run("info", signed, fails=True)]
    assert not [text for text in texts if secret in text or options["key"] in text or "Signature=" in text]


@pytest.fixture
def relay(s3):
    with relaying(os.environ["AWS_ENDPOINT_URL"]) as server:
        yield server


@pytest.mark.parametrize(("source", "target"), [("rows.zarr", "nodes/"), ("rows/", "nodes.zarr")])
def test_passing_faults_cost_only_time(frame, relay, source, target):
    """Every kind of request fails, the first two times that it is made."""
    failed, options = Counter(), {"storage_options": {"endpoint_url": relay.url}}

    def fault(request):
        kind = request.command, "?" in request.path, "Range" in request.headers, "x-amz-copy-source" in request.headers
        failed[kind] += 1
        return 503 if failed[kind] <= 2 else None

    relay.fault = fault
    data = distsom.open_dataset(f"s3://bucket/{source}", **options)
    failed.clear()
    som = distsom.SOM((4, 4), n_epochs=2).fit(data)
    som.predict_to(data, f"s3://bucket/shaky/{target}", **options)
    assert {"GET", "HEAD", "PUT"} <= {kind[0] for kind in failed}
    assert bits(som) == bits(distsom.SOM((4, 4), n_epochs=2).fit(f"s3://bucket/{source}"))
    written = distsom.open_dataset(f"s3://bucket/shaky/{target}", features=["node"])
    assert rows_of(written)[:, 0].tolist() == som.predict(frame).tolist()


@pytest.mark.parametrize("source", ["rows.zarr", "rows/"])
@pytest.mark.parametrize(("status", "kind"), [(403, PermissionError), (503, OSError)])
def test_lasting_faults_are_named_at_the_start_and_in_a_pass(frame, relay, source, status, kind):
    options = {"endpoint_url": relay.url, "config_kwargs": {"retries": {"total_max_attempts": 1}}}
    opening = functools.partial(distsom.open_dataset, f"s3://bucket/{source}", storage_options=options)
    data = opening()
    relay.fault = lambda request: status
    for job in (lambda: distsom.SOM((3, 3)).fit(data), opening):
        with pytest.raises(kind, match=f"bucket/rows.*the server answered {status}"):
            job()


def test_what_is_not_there_is_named(s3, frame):
    assert "s3://bucket/absent.zarr" in run("info", "s3://bucket/absent.zarr", fails=True)
    assert "s3://bucket/rows/*.pq" in run("info", "s3://bucket/rows/*.pq", fails=True)

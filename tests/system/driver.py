"""The program of the driver's host. It takes an engine and the name of a job, and prints the outcome as JSON."""

import hashlib
import json
import socket
import sys
import time
import uuid
from unittest import mock

import numpy as np
import pandas as pd
import s3fs
import zarr

import distsom
from tests.support import before_each_pass, bits, blobs


def frame():
    X, y = blobs(140_000, 3)
    return pd.DataFrame(X.round(3)).add_prefix("x").assign(kind=np.array(list("abc"))[y], key=range(len(y)))


def prepare():
    s3fs.S3FileSystem().mkdir("bucket")
    distsom.open_dataset(frame(), label="kind", id="key").write("s3://bucket/rows/")
    frame().to_csv("s3://bucket/rows.csv", index=False)


def pause(number):
    """The test acts between two passes, and the engine learns of it only in the next."""
    if number == 3:
        print("paused", flush=True)
        input()


class Hosts(distsom.Statistic):
    def chunk(self, rows):
        time.sleep(0.5)
        return {socket.gethostname(): 1}


def whole_job():
    out, som = f"s3://bucket/{uuid.uuid4().hex}", distsom.SOM((6, 6), n_epochs=4, n_passes=None)
    data = distsom.open_dataset("s3://bucket/rows/")
    with before_each_pass(pause):
        som.fit(data, checkpoint=f"{out}/som.ckpt").save(f"{out}/som.npz")
    som.summarize(data, by="kind", statistics=["mean", "median"]).to_csv(f"{out}/summary.csv")
    som.predict_to(data, f"{out}/nodes/")
    with mock.patch("distsom._data.readers.text.pieces._PIECE_BYTES", 2**19):
        text = distsom.open_dataset("s3://bucket/rows.csv", label="kind", id="key")
    som.predict_to(text, f"{out}/nodes.zarr")
    results = {
        "model": distsom.load_model(f"{out}/som.npz"),
        "summary": s3fs.S3FileSystem().cat(f"{out}/summary.csv"),
        "rows": pd.read_parquet(f"{out}/nodes/").to_numpy(float),
        "rows of text": zarr.open(f"{out}/nodes.zarr", mode="r")["distance"][:],
        "sums of text": som.evaluate(text),
    }
    digests = {name: hashlib.sha256(repr(bits(value)).encode()).hexdigest() for name, value in results.items()}
    return {"bits": digests, "hosts": sorted(distsom.aggregate(data, Hosts()))}


def use_own_disk():
    frame().to_parquet("mine.parquet")
    frame().to_csv("mine.csv", index=False)
    frame().to_csv("s3://bucket/rows.csv.gz", index=False)
    som = distsom.SOM.from_codebook(np.zeros((1, 1, 3)))
    sources = ("mine.parquet", "mine.csv", "s3://bucket/rows.csv.gz")
    jobs = [lambda path=path: distsom.SOM().fit(distsom.open_dataset(path, label="kind", id="key")) for path in sources]
    jobs += [
        lambda: som.predict_to("s3://bucket/rows/", "nodes/"),
        lambda: distsom.explore("s3://bucket/rows/", "found"),
    ]
    messages = []
    for job in jobs:
        with mock.patch("distsom._execution.progress.Progress.one_pass", side_effect=AssertionError):
            try:
                job()
            except ValueError as error:
                messages.append(str(error))
    return messages


def use_own_sample_sheet():
    pd.DataFrame({"file": ["rows.csv"], "donor": ["A"]}).to_csv("sheet.csv", index=False)
    data = distsom.open_dataset("s3://bucket/rows.csv", samples="sheet.csv", label="kind", id="key")
    return distsom.SOM.from_codebook(np.zeros((1, 1, 3))).summarize(data, by="donor")["count"].tolist()


if __name__ == "__main__":
    engine, name, n_workers = sys.argv[1:]
    try:
        with distsom.connect(engine, n_workers=int(n_workers), timeout=20):
            outcome = globals()[name]()
    except ConnectionError as error:
        outcome = str(error)
    print(json.dumps(outcome), flush=True)

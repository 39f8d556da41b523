"""The image, and the chart's own commands running in it against S3."""

import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

import distsom
from tests.support import bits, blobs, wait_for, write_certificate
from tests.system.pods import Pod, terminate
from tests.system.programs import call, render, succeeds

ODD = """it's  "$(POD_IP)" $$HOME `id` \\ ; 温度"""
EPOCHS = 60


@pytest.fixture(scope="module")
def expected(s3):
    X, y = blobs(30_000)
    distsom.open_dataset(pd.DataFrame(X).add_prefix("x").assign(**{ODD: y + 1.0})).write("s3://bucket/job.parquet")
    som = distsom.SOM((9, 9), n_epochs=EPOCHS, n_passes=None)
    return bits(som.fit(distsom.open_dataset("s3://bucket/job.parquet", weight=ODD)))


def values(engine, **more):
    fit = ["fit", "som", "s3://bucket/job.parquet", "-o", f"s3://bucket/{engine} map.npz", "--weight", ODD]
    return {
        "engine": engine,
        "args": [*fit, "--shape", "9x9", "--n-epochs", EPOCHS, "--n-passes", "none"],
        "workers": {"count": 1, "cpu": 2, "memory": "2Gi"},
        "driver": {"memory": "2Gi"},
        "data": {"s3": {"existingSecret": "keys", "endpoint": os.environ["AWS_ENDPOINT_URL"]}},
    } | more


def test_the_image_has_a_user_of_its_own(image):
    assert call(*image.run, "id", "-un").strip() == "distsom"


def test_jobs_on_a_read_only_root_compile_nothing(image, s3, tmp_path):
    """Whatever they did compile would be kept in /tmp."""
    jobs = [
        "demo -o out",
        "explore out/digits.zarr -o found --by digit",
        "fit som out/patches.zarr -o cosine.npz --shape 8x8 --distance cosine --missing ignore --checkpoint c",
        "fit kmeans out/patches.zarr -o k.npz --n-clusters 40 --n-passes none --max-iter 9 --outliers --engine dask",
    ]
    template = render(values("dask"))["Job", "job-workers"]["spec"]["template"]
    with Pod(template, image, tmp_path / "pod") as pod:
        assert "Read-only" in call(*pod.command("worker", ["touch", "/opt/distsom/kernels/file"]), fails=True)
        call(*pod.command("worker", ["bash", "-ec", "; ".join(f"distsom {job}" for job in jobs)]))
    assert {path.stat().st_uid for path in pod.volumes["tmp"].rglob("*.npz")} == {10001}
    assert not list(pod.volumes["tmp"].glob(".cache/distsom/*/*"))
    assert len(list(Path(image.root, "opt/distsom/kernels/distsom").glob("x86-64-*"))) == 4


def test_the_dask_job_resumes_in_a_new_pod_and_its_workers_end(image, expected, tmp_path):
    tls = tmp_path / "tls"
    tls.mkdir()
    shutil.copy(write_certificate(tls)[0], tls / "ca.crt")
    objects = render(values("dask", dask={"tlsSecret": "tls"}))
    of_driver, of_workers = (objects["Job", f"job-{name}"]["spec"]["template"] for name in ("driver", "workers"))

    def start(pod):
        scheduler = pod.start("scheduler")
        probe = pod.command("scheduler", pod.containers["scheduler"]["startupProbe"]["exec"]["command"])
        wait_for(lambda: succeeds(*probe))
        return scheduler, pod.start("driver")

    with Pod(of_workers, image, tmp_path / "workers", settings=tls) as workers:
        worker = workers.start("worker")
        assert "Read-only" in call(*workers.command("worker", ["touch", "/var/tmp/file"]), fails=True)
        with Pod(of_driver, image, tmp_path / "first", settings=tls) as first:  # leaving the block kills the pod
            driver = start(first)[1]
            wait_for(lambda: driver.poll() is not None or "som-epoch 5/" in first.log("driver"), 180)
            assert driver.poll() is None and "tls://" in first.log("scheduler")
        with Pod(of_driver, image, tmp_path / "second", settings=tls) as second:
            scheduler, driver = start(second)
            assert driver.wait(180) == 0 and worker.poll() is None
            terminate(scheduler)  # as the kubelet ends a sidecar
            assert worker.wait(60) == 0
    assert "Resuming" in second.log("driver") and "som-epoch 2/" not in second.log("driver")
    assert bits(distsom.load_model("s3://bucket/dask map.npz")) == expected


def test_neither_side_waits_for_ever(image, expected, tmp_path):
    objects = render(values("dask", waitSeconds=8))
    with Pod(objects["Job", "job-workers"]["spec"]["template"], image, tmp_path / "workers") as pod:
        assert pod.start("worker").wait(60) == 1
    with Pod(objects["Job", "job-driver"]["spec"]["template"], image, tmp_path / "driver") as pod:
        pod.start("scheduler")
        wait_for(lambda: "Scheduler at" in pod.log("scheduler"))
        assert pod.start("driver").wait(60) == 75
    assert "Error: Only 0 of 1 workers joined the cluster within 8 s." in pod.log("driver")


def test_the_ray_entry_point_runs_through_job_submit(image, expected, tmp_path):
    objects = render(values("ray"))
    job, settings = objects["RayJob", "job"]["spec"], tmp_path / "settings"
    settings.mkdir()
    for name, text in objects["ConfigMap", "job"]["data"].items():
        (settings / name).write_text(text)
    head, workers = job["rayClusterSpec"]["headGroupSpec"], job["rayClusterSpec"]["workerGroupSpecs"][0]
    safe = {name: os.environ[name] for name in os.environ if name.startswith("RAY_")}
    # The setting that keeps Ray on loopback allows one node, so the head takes the worker's resources.
    options = [f"--{name}={value}" for name, value in (head["rayStartParams"] | workers["rayStartParams"]).items()]
    submit = f"ray job submit --address http://127.0.0.1:8265 -- {job['entrypoint']}"
    with Pod(head["template"], image, tmp_path / "head", settings=settings) as pod:
        shutil.copy(Path.home() / "ray_bootstrap_config.yaml", pod.volumes["tmp"])
        pod.start("head", ["ray", "start", "--head", "--block", *options], **safe)
        wait_for(lambda: "block forever" in pod.log("head"), 120)
        with Pod(job["submitterPodTemplate"], image, tmp_path / "submitter", settings=settings) as submitter:
            assert submitter.start("submitter", ["bash", "-c", submit], **safe).wait(300) == 0
    assert f"som-epoch {EPOCHS}/{EPOCHS}" in submitter.log("submitter")
    assert bits(distsom.load_model("s3://bucket/ray map.npz")) == expected

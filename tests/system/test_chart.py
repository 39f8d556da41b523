"""The rendered chart, before a real API server."""

import copy
import json
import subprocess

import pytest

from distsom._cli import cli
from tests.support import ROOT, run
from tests.system.programs import CHART, call, pod_templates, render

EVERYTHING = {
    "image": {"repository": "registry.example/distsom", "tag": 20261225, "pullPolicy": "Always", "pullSecrets": ["a"]},
    "args": ["fit", "kmeans", 's3://bucket/it\'s "here"', "--output=s3://bucket/k.npz", "--max-iter", 1000000],
    "workers": {"count": 3, "min": 2, "cpu": 8, "memory": "1000Mi", "nodeSelector": {"pool": "spot"}},
    "driver": {"cpu": 2, "memory": "2Gi", "priorityClassName": "system-node-critical"},
    "deadlineSeconds": 1000000,
    "ttlSecondsAfterFinished": 0,
    "suspend": True,
    "labels": {"kueue.x-k8s.io/queue-name": "1"},
    "annotations": {"note": 'a: "b"'},
    "env": [{"name": "AWS_MAX_ATTEMPTS", "value": "9"}],
    "volumes": [{"name": "scratch", "emptyDir": {}}],
    "volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
    "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{}]}}},
    "waitSeconds": 1000000,
    "retries": 0,
    "data": {"claim": "a", "mountPath": "/mnt/a", "s3": {"existingSecret": "a", "endpoint": "http://a", "region": "a"}},
    "serviceAccountName": "default",
    "nodeSelector": {"pool": "1"},
    "tolerations": [{"key": "spot", "operator": "Exists", "effect": "NoSchedule"}],
}
OWN = {"dask": {"dask": {"tlsSecret": "tls"}}, "ray": {"ray": {"maxWorkers": 9, "operatorNamespace": "operators"}}}


def apply(access, *objects, fails=False):
    strictly = ["--server-side", "--dry-run=server", "--validate=strict", "--warnings-as-errors"]
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    return call("kubectl", *access, "apply", *strictly, "--filename=-", input=text, fails=fails)


def as_pod(template):
    metadata = template["metadata"] | {"name": "pod"}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": copy.deepcopy(template["spec"])}


def check_has_everything(pod):
    spec, labels = pod["spec"], pod["metadata"]["labels"]
    is_worker, container = labels["app.kubernetes.io/component"] == "worker", spec["containers"][0]
    assert spec["nodeSelector"] == {"pool": "spot" if is_worker else "1"} and ("priorityClassName" in spec) != is_worker
    assert (spec["tolerations"], spec["affinity"]) == (EVERYTHING["tolerations"], EVERYTHING["affinity"])
    assert (
        EVERYTHING["labels"].items() <= labels.items() and pod["metadata"]["annotations"] == EVERYTHING["annotations"]
    )
    for owner, name in ((spec, "volumes"), (container, "volumeMounts"), (container, "env")):
        assert owner[name][-1:] == EVERYTHING[name]


@pytest.mark.parametrize("everything", [False, True])
@pytest.mark.parametrize(("engine", "n_pods"), [("dask", 2), ("ray", 3)])
def test_the_server_accepts_the_chart_and_each_pod(access, engine, n_pods, everything):
    objects = render(EVERYTHING | OWN[engine] if everything else {}, "--set", f"engine={engine}")
    assert apply(access, *objects.values()).count("serverside-applied") == len(objects)
    pods = list(map(as_pod, pod_templates(objects)))
    admitted = objects["NetworkPolicy", "job"]["spec"]["podSelector"]["matchLabels"]
    for pod in pods:
        is_head = pod["spec"]["containers"][0]["name"] == "head"
        if is_head and everything:  # the operator adds this container
            options = objects["RayJob", "job"]["spec"]["rayClusterSpec"]["autoscalerOptions"]
            pod["spec"]["containers"].append({"name": "autoscaler", "image": "distsom"} | options)
        apply(access, pod)
        assert pod["spec"]["automountServiceAccountToken"] == (is_head and everything)
        assert admitted.items() <= pod["metadata"]["labels"].items()
        if everything:
            check_has_everything(pod)
    assert len(pods) == n_pods and not any(word in str(objects) for word in ("NodePort", "LoadBalancer", "e+06"))


def test_the_server_refuses_what_it_should(access):
    job = render({})["Job", "job-workers"]
    assert "paralelism" in apply(access, job | {"spec": job["spec"] | {"paralelism": 2}}, fails=True)
    del job["spec"]["template"]["spec"]["securityContext"]
    assert "PodSecurity" in apply(access, job, fails=True)


@pytest.mark.parametrize(
    ("values", "word"),
    [
        ({"engine": "spark"}, "engine"),
        ({"wokers": {"count": 2}}, "wokers"),
        ({"data": {"s3": {"existingSecrets": "a"}}}, "existingSecrets"),
        ({"workers": {"memory": "8GB"}}, "memory"),
        ({"args": ["fit", "kmeans", "--tol", 0.1]}, "args"),
        ({"args": ["fit", "som", "--engine", "ray"]}, "Leave --engine out"),
        ({"args": ["fit", "som"], "steps": [["fit", "som"]]}, "not both"),
        ({"steps": [["demo", "-q"]]}, "steps"),
        ({"workers": {"min": 3}}, "at most workers.count"),
        ({"image": {"tag": "1", "digest": "sha256:" + "0" * 64}}, "not both"),
        ({"labels": {"distsom-job": "a"}}, "Leave distsom-job out"),
        (OWN["ray"], "needs engine=ray"),
        ({"engine": "ray"} | OWN["dask"], "needs engine=dask"),
        ({"engine": "ray", "ray": {"maxWorkers": 1}}, "at least workers.count"),
    ],
)
def test_a_wrong_value_is_refused(values, word):
    assert word in render(values, fails=True)


def test_every_command_that_takes_an_engine_is_allowed():
    schema = json.loads((CHART / "values.schema.json").read_text())
    helps = {name: run(name, *["som"] * (name in ("fit", "sweep")), "--help") for name in cli.list_commands(None)}
    allowed = set(schema["definitions"]["command"]["items"][0]["enum"])
    assert allowed == {name for name, text in helps.items() if "--engine" in text} - {"demo", "info"}


def test_threads_and_memory_follow_from_the_resources():
    worker = render(EVERYTHING)["Job", "job-workers"]["spec"]["template"]["spec"]["containers"][0]
    assert {"--nthreads=8", "--memory-limit=900MiB"} <= set(worker["args"])
    assert worker["resources"]["requests"] == worker["resources"]["limits"] == {"cpu": "8", "memory": "1000Mi"}
    cluster = render(EVERYTHING | {"engine": "ray"})["RayJob", "job"]["spec"]["rayClusterSpec"]
    assert cluster["workerGroupSpecs"][0]["rayStartParams"] == {
        "num-cpus": "8",
        "object-store-memory": str(500 * 2**20),
    }
    assert f"ray=={cluster['rayVersion']}\n" in (ROOT / "requirements" / "runtime.txt").read_text()


@pytest.mark.parametrize("engine", OWN)
def test_the_notes_give_the_commands(engine):
    call("helm", "lint", "--strict", CHART, "--set", f"engine={engine}")
    notes = call("helm", "install", "job", CHART, "--dry-run=client", "--set", f"engine={engine}").partition("NOTES:")[
        2
    ]
    assert "port-forward" in notes and "logs --follow job/job" in notes


def test_a_digest_names_the_image():
    digest = "sha256:" + "0" * 64
    pods = pod_templates(render({"image": {"digest": digest}}))
    assert {pod["spec"]["containers"][0]["image"] for pod in pods} == {f"distsom@{digest}"}


@pytest.mark.parametrize(("status", "n_steps", "is_final"), [(0, 2, True), (1, 1, True), (75, 1, False)])
@pytest.mark.parametrize("engine", OWN)
def test_steps_run_in_turn_until_one_fails(engine, status, n_steps, is_final, tmp_path):
    """With programs that only say how they were called."""
    odd = "it's $(A) $$ `id` *"
    steps = [["sweep", "som", odd, "-oa.csv"], ["predict", "m.npz", 1000000]]
    objects = render({"engine": engine, "steps": steps, "workers": {"min": 1}})
    for name, script in {"distsom": f'printf "%s|" "$@"; echo; exit {status}', "python": "echo told"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    if engine == "ray":
        command = ["bash", "-c", objects["ConfigMap", "job"]["data"]["job.sh"]]
    else:
        driver = objects["Job", "job-driver"]["spec"]["template"]["spec"]["containers"][0]
        command = [word.replace("$$", "$") for word in driver["command"] + driver["args"]]
    env = {"PATH": f"{tmp_path}:/usr/bin:/bin", "DASK_SCHEDULER_ADDRESS": "dask"}
    done, added = subprocess.run(command, env=env, capture_output=True, text=True), "--n-workers=1|--timeout=600"
    lines = [f"sweep|som|{odd}|-oa.csv|--checkpoint=a.csv.checkpoint", "predict|m.npz|1000000"][:n_steps]
    expected = [f"{line}|{added}|--engine={engine}|" for line in lines] + ["told"] * (is_final and engine == "dask")
    assert (done.returncode, done.stdout.splitlines()) == (status, expected)


@pytest.mark.parametrize(("second_life", "status"), [("kill -9 $$", 1), ("exit 1", 1), ("touch finished", 0)])
def test_a_worker_succeeds_only_when_the_job_has_finished(second_life, status, tmp_path):
    (tmp_path / "dask").write_text(f"#!/bin/sh\nif [ -e served ]; then {second_life}; else touch served; fi\n")
    (tmp_path / "dask").chmod(0o755)
    command, env = ["bash", CHART / "files" / "dask-worker.sh"], {"PATH": f"{tmp_path}:/usr/bin:/bin"}
    assert subprocess.run(command, cwd=tmp_path, env=env, capture_output=True).returncode == status

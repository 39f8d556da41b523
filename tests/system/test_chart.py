"""The rendered chart, before a real API server."""

import copy
import json
import os
import secrets

import pytest

from distsom._cli import cli
from tests.support import ROOT, free_port, run, wait_for, write_certificate
from tests.system.programs import CHART, background, call, pod_templates, render, succeeds

EVERYTHING = {
    "image": {"repository": "registry.example/distsom", "tag": 20261225, "pullPolicy": "Always", "pullSecrets": ["a"]},
    "args": ["fit", "kmeans", 's3://bucket/it\'s "here"', "--output=s3://bucket/k.npz", "--max-iter", 1000000],
    "workers": {"count": 3, "cpu": 8, "memory": "1000Mi"},
    "driver": {"cpu": 2, "memory": "2Gi"},
    "waitSeconds": 1000000,
    "retries": 0,
    "data": {"claim": "a", "mountPath": "/mnt/a", "s3": {"existingSecret": "a", "endpoint": "http://a", "region": "a"}},
    "serviceAccountName": "default",
    "nodeSelector": {"pool": "1"},
    "tolerations": [{"key": "spot", "operator": "Exists", "effect": "NoSchedule"}],
}
OWN = {"dask": {"dask": {"tlsSecret": "tls"}}, "ray": {"ray": {"maxWorkers": 9, "operatorNamespace": "operators"}}}


@pytest.fixture(scope="module")
def access(tmp_path_factory):
    """The options that take kubectl to an API server, and to a namespace that enforces the restricted level."""
    folder, token = tmp_path_factory.mktemp("api"), secrets.token_hex()
    certificate, key = write_certificate(folder)
    (folder / "tokens").write_text(f"{token},admin,1,system:masters\n")
    store, peer, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    etcd = ["etcd", f"--data-dir={folder}/etcd", f"--listen-peer-urls={peer}"]
    etcd += [f"--listen-client-urls={store}", f"--advertise-client-urls={store}"]
    server = ["kube-apiserver", f"--etcd-servers={store}", f"--secure-port={port}", f"--cert-dir={folder}"]
    server += ["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"]
    server += [f"--token-auth-file={folder}/tokens", "--service-cluster-ip-range=10.0.0.0/24"]
    server += ["--service-account-issuer=test", f"--service-account-key-file={certificate}"]
    server += [f"--service-account-signing-key-file={key}"]
    options = [f"--server=https://127.0.0.1:{port}", f"--token={token}", "--namespace=jobs"]
    options += [f"--certificate-authority={folder}/apiserver.crt"]
    with background(etcd, folder / "etcd.log"), background(server, folder / "api.log"):
        wait_for(lambda: succeeds("kubectl", *options, "get", "--raw=/readyz"))
        call("kubectl", *options, "create", "namespace", "jobs")
        levels = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
        call("kubectl", *options, "label", "namespace", "jobs", *levels)
        call("kubectl", *options, "create", "serviceaccount", "default")
        call("kubectl", *options, "apply", "--server-side", "--filename", os.environ["RAYJOB_CRD"])
        wait_for(lambda: succeeds("kubectl", *options, "get", "rayjobs"))
        yield options


def apply(access, *objects, fails=False):
    strictly = ["--server-side", "--dry-run=server", "--validate=strict", "--warnings-as-errors"]
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    return call("kubectl", *access, "apply", *strictly, "--filename=-", input=text, fails=fails)


def as_pod(template):
    metadata = template["metadata"] | {"name": "pod"}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": copy.deepcopy(template["spec"])}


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
        assert not everything or (pod["spec"]["nodeSelector"] and pod["spec"]["tolerations"])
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
    allowed = set(schema["properties"]["args"]["items"][0]["enum"])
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

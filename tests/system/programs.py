"""Other programs: servers in the background, Helm, and buildah."""

import json
import secrets
import subprocess
from contextlib import contextmanager
from typing import NamedTuple

import yaml

from tests.support import ROOT, free_port

CHART = ROOT / "deploy" / "helm" / "distsom"
INPUTS = ROOT / "build" / "image"
_ISOLATION = ["--isolation", "chroot", "--ulimit", "nofile=4096:4096", "--ulimit", "nproc=4096:4096"]


def call(*command, fails=False, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert bool(done.returncode) == fails, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stderr if fails else done.stdout


def succeeds(*command):
    return not subprocess.run(command, capture_output=True).returncode


@contextmanager
def background(command, log, **options):
    with open(log, "ab") as file:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        print(f"--- {log}\n{log.read_text(errors='replace')[-3000:]}")  # shown if the test fails


def s3_settings(host, port):
    return {
        "AWS_ACCESS_KEY_ID": secrets.token_hex(8),
        "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
        "AWS_ENDPOINT_URL": f"http://{host}:{port}",
        "AWS_DEFAULT_REGION": "us-east-1",
    }


def s3_server(folder, host, port):
    """The command of a real one, which takes its keys from the environment."""
    command = ["weed", "server", f"-dir={folder}", f"-ip={host}", f"-ip.bind={host}", "-s3", f"-s3.port={port}"]
    command += ["-master.volumeSizeLimitMB=64", "-volume.max=100", "-volume.preStopSeconds=0"]
    command += ["-master.telemetry=false", "-s3.port.iceberg=0", f"-s3.port.grpc={free_port()}"]
    for part in ("master", "volume", "filer"):
        command += [f"-{part}.port={free_port()}", f"-{part}.port.grpc={free_port()}"]
    return command


def render(values, *options, fails=False):
    """The chart's objects by kind and name, or Helm's complaint."""
    text = call("helm", "template", "job", CHART, "--values", "-", *options, input=json.dumps(values), fails=fails)
    return text if fails else {(item["kind"], item["metadata"]["name"]): item for item in yaml.safe_load_all(text)}


def pod_templates(node):
    """Every pod that the objects describe, however deep it lies."""
    if isinstance(node, dict) and "containers" in node.get("spec", ()):
        yield node
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from pod_templates(child)


class Image(NamedTuple):
    run: list  # the start of a command that runs a program in it
    root: str
    config: dict


@contextmanager
def build_image(folder):
    assert (INPUTS / "fetched").exists(), "Run `make image-inputs` first."
    buildah = ["buildah", "--root", folder / "storage", "--runroot", folder / "run", "--storage-driver", "vfs"]
    (folder / "policy.json").write_text('{"default": [{"type": "insecureAcceptAnything"}]}')
    (folder / "pip.conf").write_text("[global]\nno-index = true\nfind-links = /wheels\n")
    policy = ["--signature-policy", folder / "policy.json"]
    try:
        base = call(*buildah, "from", *policy, "scratch").strip()
        call(*buildah, "add", base, INPUTS / "base.tar", "/")
        call(*buildah, "commit", *policy, "--rm", base, "localhost/base")
        offline = [
            "--volume",
            f"{INPUTS / 'wheels'}:/wheels:ro",
            "--volume",
            f"{folder / 'pip.conf'}:/etc/pip.conf:ro",
        ]
        options = ["--build-arg", "BASE_IMAGE=localhost/base", "--tag", "distsom", "--file", "deploy/Dockerfile"]
        call(*buildah, "build", *policy, *_ISOLATION, *offline, *options, ".", cwd=ROOT)
        container = call(*buildah, "from", *policy, *_ISOLATION, "distsom").strip()
        config = json.loads(call(*buildah, "inspect", "--type", "image", "distsom"))["OCIv1"]["config"]
        print(call(*buildah, "images"))
        yield Image([*buildah, "run", *_ISOLATION[:2], container], call(*buildah, "mount", container).strip(), config)
    finally:
        call(*buildah, "rm", "--all")
        call(*buildah, "rmi", "--all", "--force")

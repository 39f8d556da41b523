import os
import secrets
import shutil

import pytest
import s3fs
from playwright.sync_api import sync_playwright

from tests.support import free_port, wait_for, write_certificate
from tests.system.programs import background, build_image, call, s3_server, s3_settings, succeeds


@pytest.fixture(scope="session")
def browser():
    program = shutil.which("chromium")
    assert program, "chromium is not on PATH."
    nowhere = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[nowhere])


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """A real S3 server with the bucket "bucket". Its address and keys are in the environment."""
    folder, port = tmp_path_factory.mktemp("s3"), free_port()
    settings, command = s3_settings("127.0.0.1", port), s3_server(folder, "127.0.0.1", port)
    with pytest.MonkeyPatch.context() as patch:
        for name, value in settings.items():
            patch.setenv(name, value)
        with background(command, folder / "log", cwd=folder):
            files = s3fs.S3FileSystem()
            wait_for(lambda: os.path.exists(folder / "log") and "Start Seaweed S3" in (folder / "log").read_text())
            files.mkdir("bucket")
            files.pipe_file("bucket/ready", b"1")
            yield files


@pytest.fixture(scope="session")
def image(tmp_path_factory):
    with build_image(tmp_path_factory.mktemp("image")) as built:
        yield built


@pytest.fixture(scope="session")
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

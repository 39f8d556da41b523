import os
import shutil

import pytest
import s3fs
from playwright.sync_api import sync_playwright

from tests.support import free_port, wait_for
from tests.system.programs import background, build_image, s3_server, s3_settings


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

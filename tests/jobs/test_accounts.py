"""Before a job and after it: its plan, its log, its record and its exit status."""

import json
import logging
import os
import pickle
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

import pytest
from click.testing import CliRunner
from sklearn.base import clone

import distsom
from distsom._cli import cli
from distsom._cli.account import _without_secrets
from distsom._data import faults
from distsom._errors import LostCluster
from tests.jobs.support import blocks, opened
from tests.support import PLAIN, as_if_many_centers, free_port, refused, run

pytestmark = pytest.mark.usefixtures("rows")
FIT = ["fit", "som", "rows", "-o", "som.npz", "--shape", "3x3", "--id", "key", "--label", "kind"]


def invoke(*arguments):
    return CliRunner().invoke(cli, list(arguments), catch_exceptions=False)


@pytest.mark.parametrize(
    "model",
    [
        distsom.SOM((3, 3)),
        distsom.SOMClassifier((3, 3), n_epochs=4, n_passes=None),
        distsom.KMeans(5, tol=0, random_state=0),
        distsom.RBFClassifier(10, random_state=0, **PLAIN),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_plan_has_the_passes_and_the_bytes_of_the_fit(model, rows):
    plan = model.plan(opened())
    assert not hasattr(model, "n_features_in_")
    with blocks() as every:
        clone(model).fit(opened())
    assert (plan.passes, plan.bytes_per_pass, plan.kept) == (len(every) / 16, len(rows) * 32, True)
    assert plan.seconds > 0 and plan.driver_bytes == plan.worker_bytes > plan.bytes_per_pass


def test_a_dry_run_reads_few_blocks_and_writes_nothing():
    with blocks() as read:
        text = run(*FIT, "--n-passes", "none", "--dry-run", "--checkpoint", "c", "--memory-limit", "10MB")
    assert len({block.start for _, block in read}) <= 8 and os.listdir() == ["rows"]
    assert "passes          21" in text and "kept            False" in text
    assert json.loads(run(*FIT, "--dry-run", "--log-format", "json"))["passes"] == 3


def test_a_plan_refuses_what_cannot_fit_and_does_not_guess():
    with refused("Gram matrix of 100,000 centres"):
        distsom.RBFClassifier(100_000).plan(opened())
    with as_if_many_centers():
        plan = distsom.KMeans(50).plan(opened())
    assert plan.seconds is None and plan.passes == 6 and "unknown" in repr(plan)


def test_every_line_of_a_json_log_is_an_object_with_its_time():
    result = invoke(*FIT, "--rescale", "x0=x * 1000", "--log-format", "json")
    lines = list(map(json.loads, result.stderr.splitlines()))
    assert all(datetime.fromisoformat(line["time"]) <= datetime.now(UTC) for line in lines)
    assert [line["task"] for line in lines if line["event"] == "pass"] == ["survey", "som-epoch", "som-epoch"]
    assert {"engine", "source", "warning"} < {line["event"] for line in lines} and lines[-1]["status"] == 0
    failed = invoke(*FIT, "--weight", "nope", "--log-format", "json")
    last = list(map(json.loads, failed.stderr.splitlines()))[-1]
    assert (last["level"], last["status"], failed.exit_code) == ("error", 1, 1) and "nope" in last["message"]
    assert run(*FIT, "--weight", "nope", fails=True).startswith("Error: ")


def test_the_logger_hears_of_each_pass(caplog):
    with caplog.at_level(logging.INFO, "distsom"):
        distsom.SOM((3, 3)).fit(opened())
    assert [own.facts["rows"] for own in caplog.records if own.facts["event"] == "pass"] == [144_000] * 3


def test_the_record_is_written_after_a_success_and_after_a_failure():
    run(*FIT, "--rescale", "x0=x * 1000", "--record", "run.json", "-q")
    record = json.loads(Path("run.json").read_text())
    assert record["command"][:4] == ["distsom", *FIT[:3]] and record["versions"]["distsom"] == distsom.__version__
    assert (record["source"]["n_files"], record["engine"]["name"]) == (16, "threads")
    assert [(own["rows"], own["seconds"] > 0) for own in record["passes"]] == [(144_000, True)] * 3
    assert "of the variance" in record["warnings"][0] and record["outcome"] == {"status": 0, "error": None}
    run(*FIT, "--weight", "nope", "--record", "run.json", fails=True)
    assert "nope" in json.loads(Path("run.json").read_text())["outcome"]["error"]


@pytest.mark.parametrize("path", ["som.npz", "rows/run.json", "mine.json"])
def test_a_record_replaces_nothing_else(path):
    Path("mine.json").write_text("{}")
    assert path in run(*FIT, "--record", path, fails=True)
    assert Path("mine.json").read_text() == "{}" and not os.path.exists("som.npz")


def test_the_exit_status_says_whether_to_try_again():
    nobody = f"127.0.0.1:{free_port()}"
    assert invoke(*FIT, "--features", "misspelt").exit_code == 1
    assert invoke("fit", "som", "absent.csv", "-o", "som.npz").exit_code == 1
    assert invoke(*FIT, "--misspelt").exit_code == 2
    assert invoke(*FIT, "--engine", f"tcp://{nobody}", "--timeout", "0.3").exit_code == 75
    with mock.patch.object(distsom.SOM, "fit", side_effect=LostCluster("lost")):
        assert invoke(*FIT).exit_code == 75
    with mock.patch.object(distsom.SOM, "fit", side_effect=SystemExit(1)):  # As Ray ends a wait on SIGTERM.
        assert invoke(*FIT).exit_code == 143
    with mock.patch.object(faults, "_PAUSES", (0,)):
        result = invoke("info", f"http://me:secret@{nobody}/a.csv?token=secret", "--record", "run.json")
    assert result.exit_code == 75 and "secret" not in Path("run.json").read_text() + result.stderr


@pytest.mark.parametrize("form", ["{0}", "-o{0}", "--init={0}", "--init=http://a/b.npz,{0}"])
def test_the_recorded_command_has_no_secret(form):
    assert _without_secrets(form.format("http://me:secret@a/c?sig=secret")) == form.format("http://a/c")


def test_a_model_says_which_version_made_it_when_and_from_what():
    run(*FIT)
    pickle.loads(pickle.dumps(distsom.load_model("som.npz"))).save("copy.npz")
    made = json.loads(run("info", "copy.npz", "--json"))["provenance"]
    assert 0 <= (datetime.now(UTC) - datetime.fromisoformat(made.pop("time"))).total_seconds() < 600
    size = sum(file.stat().st_size for file in Path("rows").iterdir())
    assert made == {"version": distsom.__version__, "source": "rows", "n_rows": 144_000, "n_files": 16, "n_bytes": size}

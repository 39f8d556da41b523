import functools
import inspect
import json
import os
import pty
import re
import shlex
import subprocess
import sys
from contextlib import suppress

import click
import numpy as np
import pandas as pd
import pytest

import distsom
from distsom._cli import cli
from tests.support import BIN, bits, blobs, run

ROLES = {"label": "kind", "weight": "w", "id": "event_id"}
ROLE_FLAGS = [word for role, name in ROLES.items() for word in (f"--{role}", name)]


@pytest.fixture
def events(in_tmp, rng):
    X, y = blobs()
    others = {"kind": np.array(["a", "b", "c"])[y], "w": rng.random(len(y)), "event_id": np.arange(len(y)) + 2**60}
    frame = pd.DataFrame(X, columns=list("pqrs")).assign(**others)
    frame.to_parquet("events.parquet")
    frame.assign(q=frame.q.mask(frame.index == 6)).to_csv("gaps.csv", index=False)
    return distsom.open_dataset("events.parquet", **ROLES)


def commands(command=cli, path=()):
    yield path
    for name, child in getattr(command, "commands", {}).items():
        yield from commands(child, (*path, name))


def as_flags(arguments):
    for name, value in arguments.items():
        yield f"--{name.replace('_', '-')}"
        if value is not True:
            yield "x".join(map(str, value)) if isinstance(value, tuple) else value


def test_the_demo(demo_run):
    folder, printed = demo_run
    assert printed.splitlines()[-1] == f"Report: {folder / 'report.html'}"
    assert sorted(path.stem for path in folder.glob("*.npz")) == ["kmeans", "rbf", "som"]
    assert distsom.load_model(folder / "rbf.npz").score(folder / "digits-test.zarr") > 0.97
    assert all(name in printed for name in ("topographic_error", "inertia", "accuracy"))


@pytest.mark.parametrize("path", list(commands()), ids=" ".join)
def test_each_help_has_an_example_that_parses(path):
    examples = run(*path, "--help").partition("Example")[2].partition("Options:")[0].strip().splitlines()[1:]
    assert examples
    for example in examples:
        command, (_, *words) = cli, shlex.split(example)
        assert tuple(words[: len(path)]) == path
        while isinstance(command, click.Group):
            command = command.commands[words.pop(0)]
        command.make_context("distsom", words)


def test_help_loads_no_heavy_library():
    program = "import sys, distsom._cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numpy", "dask", "pandas", "sklearn", "numba", "matplotlib"} & set(loaded)


def test_a_job_on_text_loads_no_library_that_it_does_not_use(events):
    job = ["fit", "kmeans", "gaps.csv", "-o", "m.npz", "--missing", "skip"]
    program = f"import sys; from distsom._cli import cli; cli({job}, standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"zarr", "matplotlib", "distributed", "dask.array", "dask.dataframe", "xarray"} & set(loaded)


@pytest.mark.parametrize(
    ("command", "model", "arguments"),
    [
        ("som", distsom.SOM, {"shape": (4, 3), "n_epochs": 3, "sigma_start": 2.0, "sigma_end": 1.5, "init": "sample"}),
        ("som", distsom.SOM, {"distance": "dtw", "dtw_band": 1, "normalization": "robust", "topology": "hexagonal"}),
        ("som", distsom.SOM, {"toroidal": True, "neighborhood": "bubble", "missing": "ignore"}),
        ("kmeans", distsom.KMeans, {"n_clusters": 3, "init": "random", "n_init": 2, "max_iter": 4, "tol": 0.0}),
        ("rbf", distsom.RBFClassifier, {"n_centers": 9, "width_scaling": 3.0, "ridge": 0.5, "centers": "random"}),
    ],
)
def test_commands_give_what_the_api_gives(events, command, model, arguments):
    printed = run(
        "fit", command, "events.parquet", "-o", "m.npz", "--random-state", 1, *ROLE_FLAGS, *as_flags(arguments)
    )
    expected = model(random_state=1, **arguments).fit(events)
    assert not printed and bits(distsom.load_model("m.npz")) == bits(expected)
    assert (
        json.loads(run("evaluate", "m.npz", "events.parquet", "--json", *ROLE_FLAGS))
        == expected.evaluate(events).to_dict()
    )
    assert json.loads(run("info", "m.npz", "--json"))["feature_names"] == list("pqrs")
    run("predict", "m.npz", "events.parquet", "-o", "out.parquet", "--id", "event_id")
    written = pd.read_parquet("out.parquet")
    assert written.id.tolist() == pd.read_parquet("events.parquet").event_id.tolist()
    assert written.iloc[:, 1].tolist() == expected.predict(events).compute().tolist()


def test_regression_groups_and_a_start_from_a_file(events):
    run("fit", "rbf", "events.parquet", "-o", "rbf.npz", "--features", "p,q", "--label", "r,s", "--n-centers", 9)
    assert (
        len(json.loads(run("evaluate", "rbf.npz", "events.parquet", "--label", "r,s", "--json"))["r2_per_target"]) == 2
    )
    np.save("start.npy", blobs(6)[0].reshape(2, 3, 4))
    run("fit", "som", "events.parquet", "-o", "som.npz", "--init", "start.npy", "--n-groups", 3, *ROLE_FLAGS)
    run("predict", "som.npz", "events.parquet", "-o", "out.csv")
    assert set(pd.read_csv("out.csv").group) == {0, 1, 2} and "codebook_shape:   2, 3, 4" in run("info", "som.npz")


def test_convert_keeps_the_roles_and_info_says_how_data_was_read(events):
    run("convert", "gaps.csv", "-o", "gaps.zarr", *ROLE_FLAGS)
    text, store = (json.loads(run("info", name, "--json")) for name in ("gaps.csv", "gaps.zarr"))
    assert (text["separator"], text["header"], text["left_out"]) == (",", True, {"kind": "not numeric"})
    assert (store["n_samples"], store["feature_names"]) == (300, list("pqrs"))
    assert store["left_out"] == {name: role for role, name in ROLES.items()}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit som nothing.zarr -o m.npz", "nothing.zarr does not exist"),
        ("fit som gaps.csv -o m.npz", "gaps.csv, row 7: column 'q' is empty (NaN). Fill it, or pass --missing ignore"),
        ("fit som events.parquet -o m.npz --shape big", "not like 30x20"),
        ("fit som events.parquet -o m.npz --distance taxi", "'taxi'"),
        ("fit som events.parquet -o m.npz --method ward", "--n-groups"),
        ("fit som events.parquet -o events.parquet", "input"),
        ("fit kmeans events.parquet -o m.npz --n-clusters 999", "n_clusters=999"),
        ("fit kmeans events.parquet -o m.npz --engine spark", "'spark'"),
        ("fit rbf events.parquet -o m.npz", "--label"),
        ("fit rbf events.parquet -o m.npz --label event_id", "--task"),
        ("evaluate events.parquet m.npz", "events.parquet"),
        ("evaluate m.npz events.parquet --sigma 1", "a map only"),
        ("predict m.npz gaps.csv -o out.csv", "row 7"),
        ("predict m.npz events.parquet -o out.txt", ".parquet"),
        ("report m.npz events.parquet -o out.csv --label knid", "no column 'knid'"),
        ("info m.npz --label kind", "applies to data"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(events, in_tmp, line, message):
    distsom.KMeans(2).fit(events).save("m.npz")
    (in_tmp / "out.csv").write_text("earlier")
    before = {path: path.read_bytes() for path in in_tmp.iterdir()}
    complaint = run(*line.split(), fails=True)
    assert complaint.count("Error: ") == 1 and message in complaint.partition("Error: ")[2]
    assert {path: path.read_bytes() for path in in_tmp.iterdir()} == before


@pytest.mark.parametrize("terminal", [False, True])
def test_a_terminal_gets_a_bar_and_a_log_gets_lines(events, terminal):
    ours, theirs = pty.openpty() if terminal else os.pipe()
    command = [BIN / "distsom", "fit", "som", "events.parquet", "-o", "m.npz", "--n-epochs", "3"]
    shown = b""
    with subprocess.Popen(command, stderr=theirs, env={"TERM": "xterm", "PYTHONUTF8": "1"}) as process:
        os.close(theirs)
        with suppress(OSError):  # how a terminal ends
            while more := os.read(ours, 4096):
                shown += more
    os.close(ours)
    assert process.returncode == 0 and "som-epoch 3/3" in shown.decode()
    assert ("━" in shown.decode(), shown.count(b"/3: ")) == ((True, 0) if terminal else (False, 3))


@pytest.mark.parametrize(
    ("command", "function"),
    [
        ("fit som", distsom.SOMClassifier),
        ("fit kmeans", distsom.KMeans),
        ("fit rbf", distsom.RBFRegressor),
        ("info", distsom.connect),
        ("group", distsom.SOM.cluster_nodes),
    ],
)
def test_a_command_passes_no_default_and_its_help_names_that_of_python(command, function):
    """The help cannot ask the models, since importing them would take seconds."""
    options = functools.reduce(lambda group, name: group.commands[name], command.split(), cli).params
    defaults = {name: found.default for name, found in inspect.signature(function).parameters.items()}
    shared = [option for option in options if defaults.get(option.name) not in (None, False, inspect.Parameter.empty)]
    assert shared
    for option in shared:
        shown, default = re.search(r"\[default: (.*)\]", option.help)[1], defaults[option.name]
        assert (shown if isinstance(default, str) else float(shown)) == default != option.default

import datetime
import json
import os
import pickle
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import distsom
from distsom._data import Location
from distsom._errors import InputError
from distsom._store import archive
from tests.samples.record_formats import TABLE, answers, cases, cases_of, finish
from tests.samples.stopped_fits import STOPPED, write_rows
from tests.support import SAMPLES, before_each_pass, bits, blobs, damaged, interrupted, ragged, refused, rows_of, run

pytestmark = pytest.mark.usefixtures("in_tmp")


@pytest.mark.parametrize("name", cases())
def test_a_model_comes_back_whole(name):
    model, label = cases()[name]
    model.fit(distsom.open_dataset(TABLE, label=label)).save("model")
    assert bits(distsom.load_model("model")) == bits(model) and os.listdir() == ["model"]


STORED = [(1, name) for name in cases()] + [
    (version, path.stem)
    for version in range(2, archive.VERSION + 1)
    for path in SAMPLES.glob(f"format-{version}/*.ckpt")
]


@pytest.mark.parametrize(("version", "name"), sorted(STORED))
def test_every_format_version_opens_and_resumes(version, name):
    folder, (model, data) = SAMPLES / f"format-{version}", cases_of(version)[name]
    outputs, pickled = np.load(folder / "outputs.npz"), folder.glob(f"{name}.pickle")
    if isinstance(getattr(model, "init", None), distsom.SOM):  # On another CPU, a new fit of it has other last bits.
        model.init = distsom.load_model(folder / f"{name}.npz").init
    resumed = model.fit(data, checkpoint=shutil.copy(folder / f"{name}.ckpt", "."))
    if name != "outliers":  # Limits are no part of a checkpoint, and new ones are found by today's rule.
        finish(name, resumed, data)
    assert json.loads(np.load(folder / f"{name}.npz")["header"].tobytes())["version"] == version
    for found in (
        distsom.load_model(folder / f"{name}.npz"),
        resumed,
        *(pickle.loads(p.read_bytes()) for p in pickled),
    ):
        for key, value in answers(found, data).items():
            assert np.ravel(value).tolist() == pytest.approx(outputs[f"{name}.{key}"].ravel().tolist(), abs=1e-9)


@pytest.mark.parametrize("version", range(3, archive.VERSION + 1))
@pytest.mark.parametrize("name", STOPPED)
def test_a_checkpoint_from_within_a_pass_or_a_start_resumes(name, version):
    write_rows()
    fit, stored = STOPPED[name][0], SAMPLES / f"format-{version}" / "stopped" / f"{name}.ckpt"
    content = archive.read_archive(Location.of(stored), "checkpoint")
    assert not content["finished"] and (content["passes"] or content["state"])
    resumed, afresh = fit(shutil.copy(stored, ".")), fit(None)
    assert resumed.score("rows-*.parquet") == pytest.approx(afresh.score("rows-*.parquet"), rel=1e-3)


@pytest.mark.parametrize("version", range(2, archive.VERSION + 1))
@pytest.mark.parametrize("name", ["converted.parquet", "converted.zarr"])
def test_converted_data_opens_with_its_roles_and_its_recipe(name, version):
    stored, (_, raw) = distsom.open_dataset(SAMPLES / f"format-{version}" / name), cases_of(version)["network"]
    assert stored.info()["recipe"] == raw.info()["recipe"] and stored.left_out["mass"] == "label"
    np.testing.assert_array_equal(rows_of(stored), rows_of(raw))
    model = distsom.load_model(SAMPLES / "format-2" / "network.npz")
    assert model.score(stored) == pytest.approx(model.score(raw))


@pytest.mark.parametrize("version", range(2, archive.VERSION + 1))
def test_a_pickled_quality_opens(version):
    stored = pickle.loads((SAMPLES / f"format-{version}" / "class-quality.pickle").read_bytes())
    now = distsom.load_model(SAMPLES / "format-2" / "map-classifier.npz").evaluate(cases_of(2)["map-classifier"][1])
    assert stored.to_dict().items() <= now.to_dict().items() and f"{now.accuracy:.6g}" in repr(stored)
    assert distsom.plot.confusion_matrix(stored).images


def test_dates_as_labels_are_saved():
    days = np.array([datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)])
    distsom.RBFClassifier(2).fit([[0], [1]], days).save("m.npz")
    assert distsom.load_model("m.npz").classes_.tolist() == days.tolist()


def test_a_failed_save_leaves_the_earlier_file(monkeypatch):
    distsom.SOM.from_codebook([[[1]]]).save("m.npz")

    def disk_full(file, **arrays):
        file.write(b"half")
        raise OSError("disk full")

    monkeypatch.setattr(np, "savez", disk_full)
    with pytest.raises(OSError, match="disk full"):
        distsom.SOM.from_codebook([[[2]]]).save("m.npz")
    assert distsom.load_model("m.npz").codebook_.item() == 1 and os.listdir() == ["m.npz"]


def rewritten(change):
    entries = dict(np.load(SAMPLES / "format-1" / "som.npz"))
    header = json.loads(entries["header"].tobytes())
    change(header, entries)
    np.savez("m.npz", **entries | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    return "m.npz"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, _: header.update(version=99), "version 99.*Upgrade"),
        (lambda header, _: header.update(model="os.system"), "damaged"),
        (lambda header, _: header["fitted"].update(n_features_in_=9), "damaged"),
        (lambda _, entries: entries.update({"normalizer.scale": np.ones(1)}), "damaged"),
        (lambda _, entries: entries.update({"fitted.codebook_": np.array([print])}), "cannot be read"),
    ],
)
def test_files_that_do_not_add_up_are_refused(change, message):
    with refused(message):
        distsom.load_model(rewritten(change))


def test_a_file_that_unpacks_past_the_limit_is_refused(monkeypatch):
    with zipfile.ZipFile("m.npz", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("header.npy", bytes(2**21))
    monkeypatch.setattr(archive, "MAX_UNPACKED", 2**20)
    with refused("unpacks to 2,09.* bytes.*limit is 1,048,576"):
        distsom.load_model("m.npz")


@pytest.mark.parametrize("name", ["m.npz", "m.cod", "m.json"])
def test_damaged_model_files_open_or_get_a_message(in_tmp, rng, name):
    som = distsom.SOM.from_codebook(np.arange(12).reshape(2, 3, 2))
    shutil.copy(SAMPLES / "amber-zscore.json", name) if name == "m.json" else som.save(name)
    original = (in_tmp / name).read_bytes()
    for _ in range(200):
        (in_tmp / name).write_bytes(damaged(original, rng))
        try:
            found = distsom.load_model(name)
            assert np.isfinite(found.transform(np.ones((1, found.n_features_in_)))).all()
            assert name != "m.npz" or bits(found) == bits(som)
        except InputError as error:
            assert name in str(error)


def test_som_pak_codebooks(in_tmp):
    (in_tmp / "m.cod").write_text("2 hexa 3 2 bubble\n#n a b\n" + "".join(f"{i} {i / 3!r} label\n" for i in range(6)))
    som = distsom.load_model("m.cod")
    assert som.codebook_[..., 0].tolist() == [[0, 1, 2], [3, 4, 5]] and som.topology == "hexagonal"
    som.save("again.cod")
    assert bits(distsom.load_model("again.cod")) == bits(som)


@pytest.mark.parametrize(
    ("arguments", "options", "words"),
    [
        ({"normalization": "zscore"}, {}, "normalization='zscore'"),
        ({"distance": "manhattan"}, {}, "distance='manhattan'"),
        ({"feature_weights": [2]}, {}, "feature_weights"),
        ({}, {"rescale": "x + 0"}, "the recipe's rescaling"),
    ],
)
def test_a_map_whose_rows_would_match_other_nodes_is_no_codebook_unless_that_is_meant(arguments, options, words):
    som = distsom.SOM((1, 1), **arguments).fit(distsom.open_dataset(pd.DataFrame({"x": [10, 30]}), **options))
    with refused(f"cannot record {words}.*lossy=True"):
        som.save("m.cod")
    assert os.listdir() == []
    som.save("m.cod", lossy=True)
    assert distsom.load_model("m.cod").codebook_.item() == pytest.approx(20)


def test_the_commands_refuse_such_a_codebook_before_the_fit():
    with before_each_pass(pytest.fail):
        assert "cannot record" in run("fit", "som", TABLE, "-o", "m.cod", "--normalization", "zscore", fails=True)
    run("fit", "som", TABLE, "-o", "m.npz", "--normalization", "zscore")
    assert "pass --lossy." in run("convert", "m.npz", "-o", "m.cod", fails=True)
    run("convert", "m.npz", "-o", "m.cod", "--lossy")
    np.testing.assert_allclose(*(distsom.load_model(name).prototypes() for name in ("m.cod", "m.npz")))


MODELS = [
    distsom.SOM((3, 3), n_epochs=10, init="sample", random_state=0),
    distsom.KMeans(6, n_init=2, max_iter=3, random_state=0),
    distsom.RBFClassifier(3, random_state=0),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
@pytest.mark.parametrize("lazy", [False, True])
def test_a_fit_stopped_after_any_pass_resumes_to_the_same_bits(model, lazy):
    X, y = blobs(1500)
    X, passes = ragged(X) if lazy else X, []
    with before_each_pass(passes.append):
        expected = clone(model).fit(X, y)
    for after in range(1, len(passes)):
        path, later = f"memory://{os.getcwd()}/{after}" if lazy else f"{after}.ckpt", []
        with interrupted(after):
            clone(model).fit(X, y, checkpoint=path)
        with before_each_pass(later.append):
            resumed = clone(model).fit(X, y, checkpoint=path)
        assert bits(resumed) == bits(expected) and len(later) <= len(passes) - after + 2
        np.testing.assert_array_equal(getattr(resumed, "labels_", 0), getattr(expected, "labels_", 0))


def test_a_resumed_fit_keeps_its_unseeded_start():
    X, model = blobs()[0], distsom.SOM((3, 3), init="random")
    with interrupted(1):
        model.fit(X, checkpoint="a")
    shutil.copy("a", "b")
    assert bits(clone(model).fit(X, checkpoint="a")) == bits(clone(model).fit(X, checkpoint="b"))


def test_a_checkpoint_of_another_fit_is_refused_and_kept(in_tmp):
    frame, model = pd.DataFrame(blobs()[0], columns=list("abcd")), distsom.SOM((2, 2))
    frame.to_parquet("t.parquet")
    with interrupted(after=2):
        model.fit("t.parquet", checkpoint="c")
    before = (in_tmp / "c").read_bytes()
    for other, message in [
        (distsom.SOM((2, 3)), r"shape was \[2, 2\] and is now \[2, 3\]"),
        (distsom.KMeans(), "holds a SOM"),
    ]:
        with refused(message):
            other.fit("t.parquet", checkpoint="c")
    for changed, message in [(frame.rename(columns={"a": "z"}), "schema"), (frame[1:], "number of rows")]:
        changed.to_parquet("t.parquet")
        with refused(message):
            model.fit("t.parquet", checkpoint="c")
    assert (in_tmp / "c").read_bytes() == before
    with interrupted(after=2):
        model.fit(frame, checkpoint="d")
    with refused("values"):
        model.fit(frame.replace(frame.a[123], 0), checkpoint="d")
    (in_tmp / "d").write_bytes(before[:-50])
    with refused("cannot be read as a distsom checkpoint"):
        model.fit(frame, checkpoint="d")

"""A long pass is checkpointed on the way."""

import os
import signal
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import distsom
from distsom._data.steps import prepared
from distsom._passes import journal
from distsom._store.checkpoint import CheckpointFile
from tests.jobs.support import blocks, opened
from tests.support import PLAIN, before_each_pass, bits, interrupted, ragged, refused

pytestmark = pytest.mark.usefixtures("rows")
MODELS = [
    distsom.SOM((4, 4), normalization="zscore"),
    distsom.SOMClassifier((3, 3), n_epochs=3, n_passes=None, missing="ignore"),
    distsom.KMeans(5, random_state=0, tol=0),
    distsom.RBFClassifier(10, random_state=0, **PLAIN),
]
WAVE = 3  # Blocks, at most.


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_a_fit_repeats_at_most_one_wave(model):
    with blocks() as every:
        expected = bits(clone(model).fit(opened()))
    for count in (10, 27, len(every) - 1):
        with blocks(stop_after=count):
            clone(model).fit(opened(), checkpoint=f"{count}.ckpt")
        with blocks() as second:
            assert bits(clone(model).fit(opened(), checkpoint=f"{count}.ckpt")) == expected
        assert count + len(second) <= len(every) + WAVE


def test_a_fit_that_is_killed_goes_on_from_its_last_save():
    with mock.patch.object(journal, "SAVE_SECONDS", 0), blocks(stop_after=12, error=ValueError):
        MODELS[0].fit(opened(), checkpoint="ckpt")  # After such an error, nothing more is saved.
    with blocks() as second:
        clone(MODELS[0]).fit(opened(), checkpoint="ckpt")
    assert len(second) <= 3 * 16 - 12 + WAVE


def test_rows_without_a_stamp_are_checked_again_and_then_go_on(rows):
    model, X = distsom.SOM((3, 3), n_epochs=1, n_passes=None), ragged(rows.filter(like="x").to_numpy(), n_blocks=16)
    with blocks(stop_after=28):
        model.fit(X, checkpoint="ckpt")
    with refused("differs in its values"):
        model.fit(X + 1, checkpoint="ckpt")
    with blocks() as second:
        model.fit(X, checkpoint="ckpt")
    assert 16 < len(second) <= 20 + WAVE and bits(model) == bits(clone(model).fit(X))


def test_sums_of_files_that_have_changed_are_dropped():
    with blocks(stop_after=12):
        clone(MODELS[0]).fit(opened(), checkpoint="ckpt")
    pd.read_parquet("rows/00.parquet").assign(x0=9.0).to_parquet("rows/00.parquet")
    assert bits(clone(MODELS[0]).fit(opened(), checkpoint="ckpt")) == bits(clone(MODELS[0]).fit(opened()))


@pytest.mark.parametrize("seed", [0, None])
def test_a_sweep_goes_on(seed):
    def sweep(checkpoint):
        model = distsom.KMeans(random_state=seed, tol=0, max_iter=3)
        return distsom.sweep(model, opened(), n_clusters=[2, 5], missing=["error", "skip"], checkpoint=checkpoint)

    with blocks() as every:
        expected = sweep(None)
    with blocks(stop_after=40):
        sweep("ckpt")
    with refused("n_clusters of setting 2 was 5 and is now 6"):
        model = distsom.KMeans(random_state=seed, tol=0, max_iter=3)
        distsom.sweep(model, opened(), n_clusters=[2, 6], missing=["error", "skip"], checkpoint="ckpt")
    with blocks() as second:
        found = sweep("ckpt")
    assert 40 + len(second) <= len(every) + WAVE
    assert seed is None or bits(list(found.model)) == bits(list(expected.model))


def test_sigterm_saves_and_then_ends_the_program():
    def stop(number):
        if number == 2:
            os.kill(os.getpid(), signal.SIGTERM)

    before = signal.signal(signal.SIGTERM, signal.SIG_DFL)
    try:
        with pytest.raises(SystemExit, match="143"), before_each_pass(stop):
            clone(MODELS[0]).fit(opened(), checkpoint="ckpt")
        assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL and os.path.exists("ckpt")
    finally:
        signal.signal(signal.SIGTERM, before)


def test_only_an_unfinished_checkpoint_blocks_another_fit(rows):
    X = rows.filter(like="x")[:900]
    for model, data in ((distsom.SOM((2, 2)), X), (MODELS[2], X), (MODELS[2], X[:500]), (MODELS[2], X[:500] + 1)):
        assert bits(clone(model).fit(data, checkpoint="ckpt")) == bits(clone(model).fit(data))
    with interrupted(after=2):
        distsom.SOM((2, 3)).fit(X, checkpoint="ckpt")
    with refused("shape was"):
        distsom.SOM((2, 2)).fit(X, checkpoint="ckpt")


def test_a_recipe_resumes_where_its_last_bits_differ():
    model, evaluate = distsom.SOM((2, 2), n_epochs=4, n_passes=None), prepared.evaluate_numbers
    with interrupted(after=3):
        model.fit(opened(rescale="arcsinh(x / 5)"), checkpoint="ckpt")
    with (
        mock.patch.object(prepared, "evaluate_numbers", lambda *given: np.nextafter(evaluate(*given), 9)),
        mock.patch.object(CheckpointFile, "save", autospec=True, side_effect=CheckpointFile.save) as saves,
    ):
        model.fit(opened(rescale="arcsinh(x / 5)"), checkpoint="ckpt")
    assert saves.call_count == 2
    np.testing.assert_allclose(model.codebook_, clone(model).fit(opened(rescale="arcsinh(x / 5)")).codebook_)


@pytest.mark.parametrize(
    ("model", "label"),
    [
        (distsom.SOMRegressor((3, 3), node_model="linear", label_weight=1), "x0"),
        (distsom.SOMRegressor((3, 3), node_model="median", normalization="robust"), "x0"),
        (distsom.RBFRegressor(20, missing="ignore"), "x0"),
        (distsom.RBFClassifier(20), "file"),
        (distsom.KMeans(9, n_passes=None, max_iter=2, normalization="01scale"), None),
    ],
    ids=str,
)
def test_the_sums_of_every_pass_can_be_kept(model, label):
    with blocks(), mock.patch.object(journal, "SAVE_SECONDS", 0), mock.patch.object(journal, "NotPackable", KeyError):
        model.fit(distsom.open_dataset("rows", label=label, features=["x1", "x2"]), checkpoint="ckpt")
    assert model.n_features_in_ == 2  # No error was passed over.

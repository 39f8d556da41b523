"""For `published`: `explore` on raw files, with no option."""

import tempfile

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import distsom
from benchmarks.answers import UNGATED, dc2, matched_f1
from benchmarks.measure import Figure


def explored(path):
    """What `explore` returns, and each row's group."""
    with tempfile.TemporaryDirectory() as folder:
        return distsom.explore(path, folder, verbose=False), pd.read_parquet(f"{folder}/rows.parquet").group


def raw_files(folder):
    gates = pd.read_parquet(folder / "cytometry" / "mouse-gated.parquet").gate
    is_gated = (gates.notna() & ~gates.isin(UNGATED)).to_numpy()
    truth, found = gates.to_numpy()[is_gated], explored(folder / "cytometry" / "mouse.fcs")[1].to_numpy()[is_gated]
    yield Figure("`explore mouse.fcs`: F1", matched_f1(truth, found), least=0.88)
    yield Figure("`explore mouse.fcs`: ARI", adjusted_rand_score(truth, found), least=0.9, is_check=True)
    largest = explored(folder / "cytometry" / "pbmc")[0].groups.share.max()
    yield Figure("`explore pbmc/`: share of the largest group", largest, most=0.5, is_check=True)

    path, raw = folder / "sky" / "test_dc2_training_9816.hdf5", dc2(folder / "sky", "training")
    model = explored(path)[0].model
    codes = raw[model.feature_names_in_] == 99
    kept = int((np.asarray(model.impute(path))[codes.to_numpy()] == 99).sum())
    yield Figure(
        "`explore` on DC2: 99s that are taken for magnitudes", kept, f"of {codes.sum().sum():,}", most=0, is_check=True
    )

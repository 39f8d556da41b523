import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import distsom
from tests.support import bits, blobs, counting, interrupted, refused, run

pytestmark = pytest.mark.usefixtures("in_tmp")
FILES = {"som.npz", "report.html", "groups.csv", "rows.parquet"}


@pytest.fixture
def table(rng):
    """Mixed units, holes, text, an id and a counter."""
    X, y = blobs(600, 3)
    frame = pd.DataFrame(X * [1, 1000, 0.01], columns=["a", "b c", "d"]).assign(
        kind=np.array(list("xyz"))[y], site=rng.integers(3, size=600), patient_id=rng.integers(1e6, size=600)
    )
    frame.loc[::9, "a"] = np.nan
    frame.assign(line=np.arange(600)).to_csv("table.csv", index=False)
    return frame


def written(folder):
    return {path.name for path in Path(folder).iterdir()}


@pytest.mark.filterwarnings("error::UserWarning")
def test_an_ordinary_table_needs_no_option(table):
    found = distsom.explore("table.csv", "out", verbose=False)
    assert written("out") == FILES and found.summary is None
    assert list(found.model.feature_names_in_) == ["a", "b c", "d", "site"]
    assert (found.model.normalization, found.model.missing) == ("auto", "ignore")
    assert all(name in found.choices["left out"] for name in ("kind", "patient_id", "line"))
    rows = pd.read_parquet("out/rows.parquet")
    assert table.groupby(rows.group).kind.agg(lambda kinds: (kinds == kinds.mode()[0]).sum()).sum() > 0.9 * len(table)
    np.testing.assert_allclose(pd.read_csv("out/groups.csv").d_mean, table.d.groupby(rows.group).mean())


def test_the_printed_commands_give_the_same_files(table):
    options = ["--by", "site", "--values", "e", "--derive", "e=d * 2", "--where", "d < 0.05", "--n-groups", "3"]
    printed = run("explore", "table.csv", "-o", "out", "--aim", "populations", *options)
    Path("out").rename("first")
    for line in printed.splitlines():
        if line.startswith("  distsom"):
            run(*shlex.split(line)[1:])
    pd.testing.assert_frame_equal(
        pd.read_csv("out/groups.csv"), pd.read_csv("first/groups.csv").drop(columns="jaccard")
    )
    assert Path("out/summary.csv").read_bytes() == Path("first/summary.csv").read_bytes()
    pd.testing.assert_frame_equal(*map(pd.read_parquet, ("out/rows.parquet", "first/rows.parquet")), check_exact=True)
    without_changes = re.sub(r'(?s)<div id="changes">.*?</div>\n', "", Path("first/report.html").read_text())
    assert Path("out/report.html").read_text() == without_changes
    assert bits(distsom.load_model("out/som.npz")) == bits(distsom.load_model("first/som.npz"))
    assert "--sigma-end 0.2" in printed and "--method average" in printed
    kept = table[table.d < 0.05].assign(group=pd.read_parquet("out/rows.parquet").group.to_numpy())
    expected = 2 * kept.groupby(["site", "group"]).d.median()
    np.testing.assert_allclose(pd.read_csv("out/summary.csv").e_median.dropna(), expected)


def test_large_data_is_read_at_most_eight_times(rng, monkeypatch):
    monkeypatch.setattr("distsom._execution.blocks.Blocks.keep", lambda blocks: blocks)
    X, reads = counting(np.column_stack([blobs(30_000)[0], rng.integers(2, size=30_000)]))
    found = distsom.explore(X, "out", by="4", features=[0, 1, 2, 3], shape=(3, 3), n_groups=2, verbose=False)
    assert max(reads.values()) <= 8 and found.summary["count"].sum() == 30_000


def test_blocks_without_rows_are_written_too():
    Path("parts").mkdir()
    frame = pd.DataFrame(blobs()[0], columns=list("abcd")).assign(key=np.arange(300))
    frame.to_parquet("parts/all.parquet", row_group_size=100)
    distsom.explore("parts", "out", id="key", where="key < 50 or key >= 250", shape=(2, 2), verbose=False)
    assert pd.read_parquet("out/rows.parquet").id.tolist() == [*range(50), *range(250, 300)]


def test_it_resumes(table, capsys):
    whole = distsom.explore("table.csv", "whole", shape=(3, 3), verbose=False)
    with interrupted(after=2):
        distsom.explore("table.csv", "out", shape=(3, 3), verbose=False)
    resumed = distsom.explore("table.csv", "out", shape=(3, 3))
    assert "Resuming" in capsys.readouterr().err and written("out") == FILES
    assert bits(resumed.model.codebook_) == bits(whole.model.codebook_)


def test_mistakes_are_refused_before_any_pass(table):
    X, reads = counting(blobs()[0])
    for options, message in (({"by": "q"}, "by"), ({"aim": "x"}, "aim"), ({"shape": (2, 2), "n_groups": 5}, "exceeds")):
        with refused(message):
            distsom.explore(X, "out", **options)
    assert not reads
    Path("table.csv").rename("groups.csv")
    with refused("would change the input"):
        distsom.explore("groups.csv", ".")

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import distsom
from distsom._answers import samples
from tests.support import blobs, counting, ragged, refused, run

X = blobs(400)[0]


@pytest.fixture(scope="module")
def plain():
    return distsom.KMeans(4, random_state=0).fit(X)


@pytest.mark.parametrize("pick", ["nearest", "farthest"])
@pytest.mark.parametrize("by", [None, "kind", ["cluster", "year"], []])
def test_the_nearest_and_farthest_are_those_of_pandas(by, pick, kmeans, file):
    every = kmeans.assign(file, keep="*").compute()
    ranked = every.sort_values("distance", ascending=pick == "nearest", kind="stable")
    expected = ranked.head(4) if by == [] else ranked.groupby(by or "cluster", dropna=False).head(4)
    pd.testing.assert_frame_equal(kmeans.sample(file, 4, by=by, pick=pick), expected.sort_index())


@given(seed=st.integers(0, 99), n=st.integers(1, 130))
def test_a_draw_depends_on_the_seed_and_not_on_the_blocks(plain, seed, n):
    found = plain.sample(X, n, random_state=seed)
    pd.testing.assert_frame_equal(plain.sample(ragged(X, seed), n, random_state=seed), found)
    np.testing.assert_array_equal(np.bincount(found.cluster), np.minimum(np.bincount(plain.labels_), n))
    np.testing.assert_array_equal(np.stack(found.features), X[found.index])
    assert set(found.index) <= set(plain.sample(X, n + 1, random_state=seed).index)


def test_another_seed_gives_other_rows(plain):
    assert set(plain.sample(X, 5, random_state=0).index) != set(plain.sample(X, 5, random_state=1).index)


def test_draws_follow_the_weights():
    frame = pd.DataFrame({"x": np.arange(12_000.0), "w": [0, 1, 3, 6] * 3000, "lot": np.arange(12_000) // 4})
    model = distsom.KMeans(2).fit(distsom.open_dataset(frame, features="x", weight="w"))
    drawn = model.sample(frame, 1, by="lot", random_state=0).w.value_counts(normalize=True)
    np.testing.assert_allclose(drawn.sort_index(), [0.1, 0.3, 0.6], atol=0.025)
    assert len(model.sample(frame, 9, by="lot")) == 9000


def test_a_map_is_sampled_by_its_groups_and_only_names_some(som, file):
    groups = sorted(set(som.node_groups_.ravel()))
    assert som.sample(file, 2).group.value_counts().to_dict() == dict.fromkeys(groups, 2)
    assert som.sample(file, 2, only=groups[1]).group.tolist() == [groups[1]] * 2
    assert sorted(som.sample(file, 1, by="node", only=[0, 5]).node) == [0, 5]
    of_group = som.sample(file, 1, by="kind", only=groups[0], keep=None)
    assert set(of_group.group) == {groups[0]}
    assert of_group.kind.is_unique


def test_rows_that_where_leaves_out_do_not_change_the_others_draws(kmeans, file):
    data = distsom.open_dataset(file, where="kind != 'a'")
    every, some = (kmeans.sample(rows, 3, by="kind", random_state=0) for rows in (file, data))
    assert some.id.tolist() == every.id[every.kind != "a"].tolist()


@pytest.mark.parametrize("name", ["out.parquet", "out/"])
def test_workers_write_the_same_rows_with_their_columns_as_they_were(name, kmeans, file, documents, tmp_path):
    kmeans.sample_to(file, f"{tmp_path}/{name}", 2, only=[3, 4], random_state=0)
    places = kmeans.sample(file, 2, only=[3, 4], random_state=0).index.to_numpy()
    assert pq.read_table(tmp_path / name).select(documents.column_names).equals(documents.take(places))


def test_it_takes_two_passes(plain):
    lazy, reads = counting(np.tile(X, (20, 1)))
    plain.sample(lazy, 3)
    assert set(reads.values()) == {2}


def test_frames_keep_their_index_and_sparse_rows_are_drawn(plain):
    frame = pd.DataFrame(X, index=[f"r{i:03}" for i in range(len(X))])
    expected = plain.sample(X, 3, random_state=0).index
    for rows in (frame, dd.from_pandas(frame, 3)):
        assert plain.sample(rows, 3, random_state=0).index.tolist() == frame.index[expected].tolist()
    assert plain.sample(sparse.csr_array(X), 3, keep=None, random_state=0).index.tolist() == expected.tolist()


def test_a_sample_too_large_to_choose_is_refused(plain, monkeypatch):
    monkeypatch.setattr(samples, "driver_memory", lambda: 250 * 100)
    with refused("at least 120 rows, but there is memory to choose 100"):
        plain.sample(X, 30)


def test_the_command(kmeans, file, in_tmp):
    kmeans.save("m.npz")
    run(
        "sample", "m.npz", file, "-n", 2, "--by", "kind,day.month", "--keep", "text", "--random-state", 4, "-o", "s.csv"
    )
    expected = kmeans.sample(file, 2, by=["kind", "day.month"], random_state=4)
    assert pd.read_csv("s.csv").id.tolist() == expected.id.tolist()
    assert len(expected) == 2 * 5 * 12
    run("sample", "m.npz", file, "-n", 2, "--by", "", "-o", "s.parquet")
    assert len(pd.read_parquet("s.parquet")) == 2
    run("sample", "m.npz", file, "-n", 1, "--only", "2,3", "--pick", "nearest", "-o", "s.parquet")
    assert sorted(pd.read_parquet("s.parquet").cluster) == [2, 3]

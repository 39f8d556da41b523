"""FCS files in and out, against FlowIO and FlowUtils."""

import gzip
import tracemalloc
from pathlib import Path

import flowio
import flowutils
import fsspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import distsom
from tests.data.suite import NAMES, ReaderSuite, in_new_folder
from tests.support import damaged, refused, rows_of, run

pytestmark = pytest.mark.usefixtures("in_tmp")
SPILL = "2,FL1,FL2,1,0.2,0.05,1"


def write(path, events, detectors=("FL1", "FL2", "Time"), stains=("CD3", "CD4", ""), **keywords):
    Path(path).parent.mkdir(exist_ok=True)
    with open(path, "wb") as file:
        flowio.create_fcs(file, np.ravel(events).tolist(), list(detectors), list(stains), keywords)
    return path


def cells(n_events=50, seed=0):
    return np.random.default_rng(seed).uniform(0, 1000, (n_events, 3)).astype("f4")


def by_hand(events, bits, order="little", version="3.0", end_off_by=0, more=b"", **keywords):
    """An FCS file of integers, which FlowIO does not write. A keyword of None is left out, and `more` is at 1500."""
    data = b"".join(int(cell).to_bytes(n // 8, order) for event in events for cell, n in zip(event, bits, strict=True))
    own = {"PAR": len(bits), "TOT": len(events), "MODE": "L", "DATATYPE": "I", "NEXTDATA": 0}
    own |= {"BYTEORD": "1,2,3,4" if order == "little" else "4,3,2,1", "BEGINDATA": 2000}
    own["ENDDATA"] = last = 1999 + len(data) + end_off_by
    for number, n in enumerate(bits, 1):
        own |= {f"P{number}N": f"FL{number}", f"P{number}B": n, f"P{number}R": 2**n, f"P{number}E": "0,0"}
    own |= {"BEGINSTEXT": 1500, "ENDSTEXT": 1499 + len(more)} if more else {}
    text = ("/" + "".join(f"${key}/{value}/" for key, value in (own | keywords).items() if value is not None)).encode()
    header = f"FCS{version}    " + "".join(f"{offset:8}" for offset in (58, 57 + len(text), 2000, last, 0, 0))
    return ((header.encode() + text).ljust(1500) + more).ljust(2000) + data + b"0" * 8


def every_channel(path, **options):
    data = distsom.open_dataset(path, **options)
    names = [name for name in data.table.visible if name != "event"]
    return rows_of(distsom.open_dataset(path, features=names, **options))


def test_channels_go_by_their_stains_and_time_is_no_feature():
    events = cells(20_000)
    data = distsom.open_dataset(write("a.fcs", events, timestep="0.01", p2g="4"))
    assert data.feature_names == ["CD3", "CD4"] and data.left_out == {"Time": "time", "event": "row index"}
    assert data.n_blocks > 1
    np.testing.assert_array_equal(every_channel("a.fcs"), flowio.FlowData("a.fcs").as_array())
    found = distsom.KMeans(2).fit(data).assign(data, keep=["event", "FL1"]).compute()
    np.testing.assert_array_equal(found[["event", "FL1"]], np.column_stack([range(20_000), events[:, 0]]))


def test_a_stain_that_is_not_unique_gives_way_to_the_detector():
    write("a.fcs", np.ones((2, 4)), ["A", "B", "C", "D"], ["x", "x", "A", "y"])
    assert distsom.open_dataset("a.fcs").feature_names == ["A", "B", "C", "y"]


def test_features_take_either_name_file_by_file():
    first, second = cells(), cells(seed=1)
    write("study/a.fcs", first)
    write("study/b.fcs", second, stains=("CD8", "CD3", ""))
    with refused(r"b\.fcs has other columns than .*a\.fcs: it lacks 'CD4' and adds 'CD8'"):
        distsom.open_dataset("study")
    with pytest.warns(UserWarning, match="only some of the files have them: 'CD4', 'CD8'"):
        by_stain = distsom.open_dataset("study", features="CD3")
    np.testing.assert_array_equal(rows_of(by_stain)[:, 0], [*first[:, 0], *second[:, 1]])
    by_detector = distsom.open_dataset("study", features=["FL2", "FL1"], where="FL1 >= 0")
    np.testing.assert_array_equal(rows_of(by_detector), np.vstack([first, second])[:, [1, 0]])
    model = distsom.KMeans(3, random_state=0).fit(by_detector)
    np.testing.assert_array_equal(model.predict("study").compute(), model.predict(rows_of(by_detector)))
    table = model.summarize(distsom.open_dataset("study/a.fcs"), values="CD3", statistics="max")
    assert table.CD3_max.max() == first[:, 0].max()


@pytest.mark.parametrize("seed", range(40))
def test_integers_of_any_width_order_range_and_amplifier(seed):
    rng = np.random.default_rng(seed)
    bits = rng.choice([8, 16, 24, 32], rng.integers(1, 5)).tolist()
    events = np.column_stack([rng.integers(2**n, size=30) for n in bits])
    ranges = [2 ** int(rng.integers(4, n + 1)) for n in bits]
    decades, gains = rng.choice([0, 4.0], len(bits)), rng.choice([1, 2.5], len(bits))
    keywords = {}
    for number, (size, decade, gain) in enumerate(zip(ranges, decades, gains, strict=True), 1):
        keywords |= {f"P{number}R": size, f"P{number}E": f"{decade},0", f"P{number}G": gain}
    order, version = rng.choice(["little", "big"]), rng.choice(["2.0", "3.0", "3.1"])
    Path("a.lmd").write_bytes(by_hand(events, bits, order, version, end_off_by=seed % 3 // 2, **keywords))
    counts = events % ranges
    expected = np.where(decades > 0, 10 ** (decades * counts / ranges), counts) / gains
    np.testing.assert_allclose(every_channel("a.lmd"), expected, rtol=1e-14)
    if 24 not in bits and seed % 3 < 2:
        np.testing.assert_array_equal(every_channel("a.lmd"), flowio.FlowData("a.lmd").as_array())


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_file_is_read_or_refused_by_name_in_little_memory(seed):
    rng, original = np.random.default_rng(seed), by_hand(np.arange(60).reshape(20, 3), [16, 16, 32])
    original = original if seed % 2 else Path(write("b.fcs", cells(20))).read_bytes()
    tracemalloc.start()
    for _ in range(100):
        data = bytearray(damaged(original, rng) if rng.random() < 0.5 else original)
        for at in rng.integers(420, size=rng.integers(4)):
            data[at : at + 1] = b"%d" % rng.integers(10)
        Path("a.fcs").write_bytes(data)
        try:
            every_channel("a.fcs")
        except ValueError as error:
            assert "a.fcs" in str(error) and type(error).__module__.startswith("distsom")
    assert tracemalloc.get_traced_memory()[1] < 2**25
    tracemalloc.stop()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"TOT": 10**12}, "declares 1,000,000,000,000 events, but has room for 2"),
        ({"PAR": 10**9}, "declares 1000000000 channels, and names 1"),
        ({"end_off_by": 10**6, "ENDDATA": 10**13}, "events end past the end of the file"),
        ({"BEGINSTEXT": 1, "ENDSTEXT": 10**13}, "points past the end"),
        ({"BEGINDATA": 1900, "ENDDATA": 1903}, "header has the events start at 2,000, its keywords at 1,900"),
        ({"DATE": "1/2", "P1G": 2}, r"\$P1G stands where the value of b'2' should"),
        ({"version": "4.0"}, "versions 2.0 to 3.2"),
        ({"DATATYPE": "A"}, r"\$DATATYPE=A"),
        ({"P1B": 10}, "has 10 bits"),
    ],
)
def test_what_a_header_claims_is_checked_first(keywords, message):
    Path("a.fcs").write_bytes(by_hand([[1], [2]], [16], **keywords))
    with refused(rf"a\.fcs cannot be read as FCS: .*{message}"):
        distsom.open_dataset("a.fcs")


def test_supplemental_keywords_are_used():
    more = b"/$P1G/2/$P2S/CD4/$P1S/old/$SPILLOVER/" + SPILL.encode() + b"/"
    Path("a.fcs").write_bytes(by_hand([[10, 20], [30, 40]], [16, 16], more=more, P1S="CD3"))
    data = distsom.open_dataset("a.fcs", compensate=True)
    assert data.feature_names == ["CD3", "CD4"]
    np.testing.assert_allclose(rows_of(data), compensated(np.array([[5, 20], [15, 40]]), SPILL), rtol=1e-6)


@pytest.mark.parametrize(
    "keywords",
    [
        {"P1S": "", "P2S": "", "P2G": 2},
        {"P1G": "", "COM": "a//b//", "FIL": "//data//a.fcs", "P2G": 2, "SRC": ""},
        {"P2G": 2, "BEGINDATA": None, "ENDDATA": None},
        {"P2G": 2, "BEGINDATA": " ", "ENDDATA": " ", "BEGINANALYSIS": " ", "BEGINSTEXT": " ", "NEXTDATA": " "},
        {"P2G": 2, "BEGINDATA": 1900},
        {"P2G": 2, "BEGINANALYSIS": 1, "ENDANALYSIS": 10**13},
        {"P2G": 2, "version": "2.0", "TOT": None},
        {"P2G": 2, "version": "3.2", "MODE": None},
        {"P2G": 2, "more": b"PK\x03\x04/$P1G/5/"},
    ],
)
def test_keywords_as_instruments_write_them(keywords):
    Path("a.fcs").write_bytes(by_hand([[1, 2], [3, 4]], [16, 16], **keywords))
    data = distsom.open_dataset("a.fcs")
    assert data.feature_names == ["FL1", "FL2"] and rows_of(data).tolist() == [[1, 1], [3, 2]]


def test_a_header_may_leave_its_offsets_blank():
    content = by_hand([[1], [2]], [16])
    Path("a.fcs").write_bytes(content[:26] + b" " * 32 + content[58:])
    assert every_channel("a.fcs").tolist() == [[1], [2]]


def test_a_time_step_that_is_no_number_leaves_the_clock_in_ticks():
    Path("a.fcs").write_bytes(by_hand([[1, 7], [2, 9]], [16, 16], P2N="Time", TIMESTEP="xxxxxxxxx"))
    assert every_channel("a.fcs").tolist() == [[1, 7], [2, 9]]
    distsom.KMeans(1).fit("a.fcs").predict_to("a.fcs", "out", format="fcs")
    assert flowio.FlowData("out/a.fcs").as_array()[:, 1].tolist() == [7, 9]


def test_each_channel_of_version_3_2_has_its_own_type():
    single, double = np.float32(-1.5).view("u4"), np.float64(0.1).view("u8")
    types = {"DATATYPE": "F", "P2DATATYPE": "I", "P3DATATYPE": "D", "P2TYPE": "Time"}
    Path("a.fcs").write_bytes(by_hand([[single, 2**32 - 1, double]], [32, 32, 64], version="3.2", **types))
    assert distsom.open_dataset("a.fcs").feature_names == ["FL1", "FL3"]
    distsom.KMeans(1).fit("a.fcs").predict_to("a.fcs", "out", format="fcs")
    for path in ("a.fcs", "out/a.fcs"):
        assert every_channel(path)[:, :3].tolist() == [[-1.5, 2**32 - 1, 0.1]]


def test_clocks_and_counters_are_no_features():
    names = ["HDR-T", "HDR-CE", "HDR-SE", "HDR-V", "TIME_LSW", "Event #", "FSC-A", "Event_length"]
    data = distsom.open_dataset(write("a.fcs", np.ones((2, 8)), names, [""] * 8))
    assert data.feature_names == ["FSC-A", "Event_length"] and data.left_out["HDR-T"] == "time"


def test_events_that_are_not_declared_are_refused_unless_they_are_padding():
    Path("a.fcs").write_bytes(by_hand([[1], [2], [0], [0]], [16], TOT=2))
    assert every_channel("a.fcs").tolist() == [[1], [2]]
    Path("a.fcs").write_bytes(by_hand([[1], [2], [3]], [16], TOT=2))
    with refused("declares 2 events, but holds 1 more.*table=0"):
        distsom.open_dataset("a.fcs")
    assert every_channel("a.fcs", table=0).tolist() == [[1], [2]]


def test_only_keywords_that_are_used_need_their_encoding():
    content = by_hand([[1], [2]], [16], P1S="5 @m", CYT="Quest@")
    Path("a.fcs").write_bytes(content.replace(b"t@", b"t\xaa"))
    assert distsom.open_dataset("a.fcs").feature_names == ["5 @m"]
    Path("a.fcs").write_bytes(content.replace(b"@", b"\xb5"))
    with refused(r"a\.fcs: the keyword \$P1S holds.*option encoding"):
        distsom.open_dataset("a.fcs")
    data = distsom.open_dataset("a.fcs", encoding="cp1252")
    distsom.KMeans(1).fit(data).predict_to(data, "out", format="fcs")
    assert data.feature_names == distsom.open_dataset("out").feature_names == ["5 µm"]


def as_flowio_reads(path):
    parsed = flowio.FlowData(str(path))
    return dict(zip(parsed.pnn_labels, parsed.as_array().T, strict=True))


class TestFcs(ReaderSuite):
    suffix, types, types_with_holes, has_one_type = ".fcs", ("u1", "u2", "u4", "f4"), (), True
    names = tuple(name for name in NAMES if name != "a,b")  # The standard forbids the comma.

    def write(self, table, path, draw):
        events, keywords = np.column_stack([cells.data for cells in table.values()]), {}
        for number in range(1, len(table) + 1):
            keywords[f"P{number}G"] = draw(st.sampled_from(["1", "2.5"]))
        if events.dtype.kind == "f":
            write(path, events, table, [""] * len(table), **keywords)
            return
        for number, name in enumerate(table, 1):
            keywords[f"P{number}N"] = name.replace("/", "//")
            keywords[f"P{number}E"] = draw(st.sampled_from(["0,0", "4,0", "4.5,0.1"]))
            keywords[f"P{number}R"] = draw(st.sampled_from([200, 256, 256**events.itemsize]))
        order, version = draw(st.sampled_from(["little", "big"])), draw(st.sampled_from(["2.0", "3.0", "3.1"]))
        path.write_bytes(by_hand(events, [8 * events.itemsize] * len(table), order, version, **keywords))

    def read(self, path):
        return as_flowio_reads(path)


@given(data=st.data())
def test_flowio_reads_the_same_values_from_a_copy(data):
    tables, path = TestFcs(), Path("a.fcs")
    with in_new_folder():
        tables.write(tables.draw_table(data.draw, tables.draw_types(data.draw)), path, data.draw)
        original = as_flowio_reads(path)
        distsom.SOM.from_codebook(np.zeros((1, 1, len(original)))).predict_to(path, "out", format="fcs")
        copy, keywords = as_flowio_reads("out/a.fcs"), flowio.FlowData("out/a.fcs").text
    for number, name in enumerate(original, 1):
        np.testing.assert_allclose(copy[name], original[name], rtol=1e-7)
        assert keywords[f"p{number}e"] == "0,0"
    assert not copy["node"].any()


def test_one_of_several_data_sets_is_named():
    second = by_hand([[7], [8], [9]], [16])
    Path("a.lmd").write_bytes(by_hand([[1], [2]], [8], version="2.0", NEXTDATA=3000).ljust(3000) + second)
    with refused(r"several tables.*'0' \(FCS 2.0, 2 events\); '1' \(FCS 3.0, 3 events\)"):
        distsom.open_dataset("a.lmd")
    assert every_channel("a.lmd", table=1).tolist() == [[7], [8], [9]]


def test_a_file_is_known_by_its_bytes_packed_or_remote():
    content = Path(write("a.fcs", cells())).read_bytes()
    Path("tube.001").write_bytes(content)
    Path("a.fcs.gz").write_bytes(gzip.compress(content))
    fsspec.filesystem("memory").pipe_file("/fcs/a.csv", content)
    for path in ("tube.001", "a.fcs.gz", "memory://fcs/a.csv"):
        np.testing.assert_array_equal(rows_of(distsom.open_dataset(path)), cells()[:, :2])


def compensated(events, keyword):
    return flowutils.compensate.compensate(events.astype(float), flowutils.compensate.get_spill(keyword)[0], [0, 1])


def test_each_file_is_compensated_by_its_own_matrix_and_a_model_remembers():
    other = "2,FL1,FL2,1,0.5,0,1"
    write("study/a.fcs", cells(), spillover=SPILL)
    write("study/b.fcs", cells(), spill=other)
    data = distsom.open_dataset("study", compensate=True, rescale="logicle(x)")
    linear = np.vstack([compensated(cells(), SPILL), compensated(cells(), other)])
    np.testing.assert_allclose(rows_of(data), flowutils.transforms.logicle(linear, [0, 1])[:, :2], atol=1e-6)
    one = distsom.open_dataset("study", features="CD4", compensate=True)
    np.testing.assert_allclose(rows_of(one)[:, 0], linear[:, 1], rtol=1e-6)
    (model := distsom.SOM((3, 3)).fit(data)).save("som.npz")
    np.testing.assert_array_equal(
        distsom.load_model("som.npz").predict("study").compute(), model.predict(data).compute()
    )
    with refused(r"c\.fcs has no spillover matrix"):
        model.predict(write("c.fcs", cells()))


@pytest.mark.parametrize(
    "text",
    [
        "FL1,FL2\n1,0.2\n0.05,1\n",
        "# FL1\tFL2\n1\t0.2\n0.05\t1\n",
        "\ufeff,FL1 :: CD3,FL2 :: CD4\r\nFL2 :: CD4,0.05,1\r\nFL1 :: CD3,1,0.2\r\n",
        "FL1;FL2;\n1;0,2;\n\n0,05;1;\n",
        "sep=,\nCompensation of 3 May\n\nchannel,FL2,FL1\nFL1,0.2,1\nFL2,1,0.05\n",
    ],
)
def test_a_given_matrix_in_the_forms_that_programs_save(text):
    Path("matrix.csv").write_bytes(text.encode())
    write("a.fcs", cells(), spillover="2,FL1,FL2,1,0,0,1")
    frame = pd.DataFrame(cells()[:, :2], columns=["FL1", "FL2"])
    for source in ("a.fcs", frame):
        found = rows_of(distsom.open_dataset(source, spillover="matrix.csv"))
        np.testing.assert_allclose(found, compensated(cells(), SPILL)[:, :2], rtol=1e-6)
    run("fit", "kmeans", "a.fcs", "--spillover", "matrix.csv", "-o", "k.npz")
    assert distsom.load_model("k.npz").score("a.fcs") == pytest.approx(-distsom.load_model("k.npz").inertia_)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[100, 20], [5, 100]], "in percent"),
        ([[0.2, 1], [1, 0.05]], "in another order"),
        ([[1, 1], [1, 1]], "cannot be inverted"),
        ([[1, 0]], "a row of numbers"),
    ],
)
def test_a_wrong_matrix_is_refused(matrix, message):
    with refused(message):
        distsom.open_dataset(write("a.fcs", cells()), spillover=pd.DataFrame(matrix, columns=["FL1", "FL2"]))


def test_copies_keep_raw_values_and_keywords_beside_the_results():
    write("study/a.fcs", cells(20_000), spillover=SPILL, cyt="Aria é", note="a/b|c")
    write("study/b.fcs", cells(30, 1), spillover=SPILL)
    data = distsom.open_dataset("study", compensate=True, where="CD3 > 100")
    som = distsom.SOM((3, 3)).fit(data)
    som.cluster_nodes(2)
    for _ in range(2):  # Our own copies may be replaced.
        som.predict_to(data, "out", format="fcs")
    expected = som.assign(data, keep=["file", "event"]).compute()
    for name, own in expected.groupby("file"):
        original, copy = flowio.FlowData(f"study/{name}"), flowio.FlowData(f"out/{name}")
        assert copy.pnn_labels == ["FL1", "FL2", "Time", "node", "row", "column", "distance", "group"]
        changed = {key for key, value in original.text.items() if copy.text[key] != value}
        assert changed <= {"par", "begindata", "enddata"}
        events = copy.as_array()
        np.testing.assert_array_equal(events[:, :3], original.as_array())
        np.testing.assert_allclose(events[own.event, 3:], own[copy.pnn_labels[3:]], rtol=1e-6)
        assert (np.delete(events[:, 3], own.event) == -1).all() and len(own) < len(events)
    assert distsom.open_dataset("out").feature_names == ["CD3", "CD4"]


def test_a_copy_of_integers_keeps_every_bit_and_gives_classes_codes():
    Path("a.lmd").write_bytes(by_hand([[2**32 - 1, 3], [5, 900], [6, 901]], [32, 16], P2E="4,1", P2R=1024))
    distsom.RBFClassifier(3).fit("a.lmd", ["T", "B", "B"]).save("rbf.npz")
    run("predict", "rbf.npz", "a.lmd", "-o", "out/", "--format", "fcs")
    copy = flowio.FlowData("out/a.fcs")
    np.testing.assert_array_equal(copy.as_array()[:, :2], flowio.FlowData("a.lmd").as_array())
    assert (copy.text["p2e"], copy.text["p2r"], copy.text["p2d"]) == ("0,0", "10000", "Logarithmic,4,1")
    assert [copy.text[f"distsom_p3_class_{code:.0f}"] for code in copy.as_array()[:, 2]] == ["T", "B", "B"]


def test_copies_replace_nothing_else():
    model = distsom.KMeans(2).fit(write("study/a.fcs", cells()))
    write("other/b.fcs", cells())
    for path, message in (("study", "would change the input"), ("other", "other files in it"), ("b.fcs", "a folder")):
        with refused(message):
            model.predict_to("study", path, format="fcs")
    with refused("has none"):
        model.predict_to(cells()[:, :2], "out", format="fcs")
    with refused("holds only numbers, and the column 'file'"):
        model.predict_to("study", "out", format="fcs", keep="file")


@pytest.mark.parametrize(("values", "kind"), [([20240101123, 20240101124], "D"), ([0.1, 2], "D"), ([7, 0.5], "F")])
def test_a_kept_column_is_exact_in_the_copies(values, kind):
    write("study/a.fcs", cells()), write("study/b.fcs", cells())
    data = distsom.open_dataset("study", samples=pd.DataFrame({"file": ["a.fcs", "b.fcs"], "code": values}))
    distsom.KMeans(2).fit("study").predict_to(data, "out", format="fcs", keep="code")
    for name, value in zip("ab", values, strict=True):
        copy = flowio.FlowData(f"out/{name}.fcs")
        assert set(copy.as_array()[:, copy.pnn_labels.index("code")].tolist()) == {value}
        assert copy.text["datatype"] == kind

import bz2
import gc
import gzip
import lzma
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest

import distsom
from distsom._data.readers.text import batches, lines, parsing, pieces
from distsom._errors import InputError
from tests.support import SAMPLES, damaged, refused, rows_of

TABLES = SAMPLES / "tables"
CLEAN = (TABLES / "clean.csv").read_text()
HEAD, BODY = CLEAN.split("\n", 1)
ROWS = np.loadtxt(TABLES / "clean.csv", delimiter=",", skiprows=1)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def table(tmp_path):
    def write_and_open(text, name="t.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return distsom.open_dataset(tmp_path / name, **options)

    return write_and_open


@pytest.mark.parametrize("path", sorted(TABLES.iterdir()), ids=lambda path: path.name)
def test_every_sample_gives_the_same_model(path):
    found, expected = (distsom.SOM((2, 2)).fit(distsom.open_dataset(file)) for file in (path, TABLES / "clean.csv"))
    np.testing.assert_array_equal(found.codebook_, expected.codebook_)
    if path.name != "no-header.txt":
        assert found.feature_names_in_.tolist() == ["length", "mass", "tilt"]


def each_line(change, text=CLEAN):
    return "".join(change(line) + "\n" for line in text.splitlines())


NAMED_FORMS = {
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "blanks and decimal commas": EUROPEAN.replace(";", "  "),
    "pipes": CLEAN.replace(",", " | "),
    "padded": CLEAN.replace(",", " ,  "),
    "old Mac": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "all quoted": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "quoted decimal commas": each_line(lambda line: '"' + line.replace(";", '","') + '"', EUROPEAN),
    "trailing separators": each_line(lambda line: line + ",,"),
    "trailing separator in rows only": HEAD + "\n" + each_line(lambda line: line + ",", BODY),
    "empty first column": each_line(lambda line: "," + line),
    "sep line": "sep=;\n" + EUROPEAN,
    "titles": "Survey 2024\nExported by hand, in spring\n\n" + CLEAN,
    "settings above": "Rows,6,\nSite,north,\n,,\n" + CLEAN,
    "comments": "# made, by, hand\n" + CLEAN.replace("3.0,", "# a note\n3.0,"),
    "savetxt": "# " + CLEAN.replace(",", " "),
    "R without a corner": HEAD.replace(",", " ") + "\n" + each_line(lambda line: '"7" ' + line.replace(",", " "), BODY),
    "exponents and signs": CLEAN.replace("20,", "+2.0E+01,").replace("-", "−"),
    "blank lines": CLEAN.replace("\n", "\n\n"),
    "text with a line break": HEAD + ",note\n" + each_line(lambda line: line + ',"a; b\nc"', BODY),
}


@pytest.mark.parametrize("form", NAMED_FORMS)
def test_other_forms_give_the_same_rows_and_names(table, form):
    data = table(NAMED_FORMS[form])
    assert data.feature_names == ["length", "mass", "tilt"]
    np.testing.assert_array_equal(rows_of(data), ROWS)


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        "A title\n" + BODY,
        "0,1,2\n" + BODY,
        EUROPEAN.split("\n", 1)[1],
        ",0,1,2\n" + each_line(lambda row: "9," + row, BODY),
    ],
)
def test_tables_without_names(table, text):
    np.testing.assert_array_equal(rows_of(table(text)), ROWS)


@pytest.mark.parametrize(("suffix", "pack"), [("gz", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress)])
def test_compressed(table, suffix, pack):
    np.testing.assert_array_equal(rows_of(table(pack(CLEAN.encode()), f"t.csv.{suffix}")), ROWS)
    with refused(f"t.csv.{suffix} cannot be read"):
        table(pack(CLEAN.encode())[:-9], f"t.csv.{suffix}")


def test_zipped(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", CLEAN)
    np.testing.assert_array_equal(rows_of(distsom.open_dataset(tmp_path / "t.zip")), ROWS)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_must_be_named(table, encoding):
    text = CLEAN.replace("length", "länge").encode(encoding)
    assert table(text, encoding=encoding).feature_names[0] == "länge"
    with refused("option encoding"):
        table(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        (HEAD + "\n", "header but no rows"),
        (CLEAN[:-5], r"row 6 \(line 7\) has 2 cells"),
        (CLEAN.replace("3.0,19", "3,0,19"), "row 3.* has 4 cells"),
        (CLEAN + '1,2,"3', "quote left open"),
        (CLEAN.replace("41", "4l"), r"t.csv, row 4 \(line 5\): column 'mass' holds '4l'"),
        (CLEAN.replace("1.5,20", "oops,20"), "row 1.*'length' holds 'oops'"),
        (BODY.replace("1.5,20", "oops,20"), "header or a row of data"),
        (CLEAN.replace("tilt\n", "tilt\nm,kg,deg\n"), "row 1.*holds 'm'"),
        (CLEAN + CLEAN, "holds 'length'"),
        (CLEAN.replace("tilt", "mass"), "several columns named 'mass'"),
        ("a,b\n1,5%\n2,6%\n", "holds '5%'.*unit"),
        ('a,b\n1.5,"1,200"\n2,"3,400"\n', "thousands"),
        ("a;b\n1,200;1\n3,400;2\n", "may mark decimals or thousands"),
        ("a;b\n1,5;1\n3,5;2.5\n", "holds '2.5'"),
        ("x\n1,5\n2,25\n", "one column with decimal commas"),
        ("site,a\nn,1\ns,2\nTotal,3\n", "sums up"),
        ("3\n1 2 3\n4 5\n", "row 2.* has 2 cells"),
        ((TABLES / "esom.lrn").read_text().replace("% 6", "% 7"), "declares 7 rows"),
        ("a,b\nx,y\n", "has 0 feature"),
    ],
)
def test_bad_tables_name_the_cause(table, text, message):
    with refused(message):
        rows_of(table(text))


def test_options_override_what_is_found(table):
    assert rows_of(table("x\n1,5\n2,25\n", decimal=",")).tolist() == [[1.5], [2.25]]
    assert rows_of(table("a;b\n1,200;1\n", decimal=",")).tolist() == [[1.2, 1]]
    assert rows_of(table("a:b\n1:2\n", separator=":")).tolist() == [[1, 2]]
    assert table("400,410\n1,2\n", header=True).feature_names == ["400", "410"]
    assert table("a,1\nb,2\n", header=False).n_samples == 2
    assert rows_of(table(CLEAN.replace("41", "4l"), features=["tilt", "length"])).tolist() == ROWS[:, [2, 0]].tolist()


@pytest.mark.parametrize("spelling", ["", "NA", "N/A", "NaN", "null", "#N/A", " "])
@pytest.mark.parametrize("head", ["", "a,b\n"])
def test_missing_cells(table, spelling, head):
    data = table(f"{head}{spelling},1\n2,{spelling}\n3,4\n")
    np.testing.assert_array_equal(rows_of(data), [[np.nan, 1], [2, np.nan], [3, 4]])
    with refused("t.csv, row 1: column '[a0]' is empty"):
        distsom.SOM().fit(data)


@pytest.mark.parametrize("decimal", ["2.5", "2,5"])
def test_a_decimal_far_down_a_column_of_integers(table, monkeypatch, decimal):
    monkeypatch.setattr(pieces, "_PIECE_BYTES", 900)
    data = table("a;b;late\n" + "1;2;\n" * 15_000 + f"1;{decimal};7\n")
    assert data.n_blocks > 10 and rows_of(data)[-1].tolist() == [1, 2.5, 7]


@pytest.mark.parametrize("ids", [[2**53 + 1, 4], ["007", "8"], ["NA", "1.50"], [str(2**64), "1"]])
def test_ids_are_kept_whole(table, ids):
    data = table(f"key,x\n{ids[0]},0\n{ids[1]},1\n", id="key")
    assert distsom.KMeans(1).fit(data).assign(data).id.compute().tolist() == ids


def test_som_pak_and_esom_name_their_own_roles(table):
    data = table("2 rect 8 5 gaussian\n# a comment\n1 x north side\n3 4\n", "t.dat")
    np.testing.assert_array_equal(rows_of(data), [[1, np.nan], [3, 4]])
    assert distsom.SOM((1, 1), missing="ignore").fit(data).node_statistics(data).classes.tolist() == ["north side"]
    data = table("% 1\n% 2\n% 9 1 0\n% k a b\n5 6 7\n", "t.lrn")
    assert (data.feature_names, data.left_out) == (["a"], {"k": "id", "b": "ignored"})


@pytest.mark.parametrize("line", ["#n\ta\tb", "#n\xa0a b", "  #n a b"])
def test_som_pak_names_follow_any_blank(table, line):
    assert table(f"2\n{line}\n1 2\n", "t.dat").feature_names == ["a", "b"]


def test_several_files(table, tmp_path):
    table("a,b\n1,2\n", "p2.csv"), table("b;a\n4;3\n", "p10.csv")
    assert rows_of(distsom.open_dataset(tmp_path / "p*.csv")).tolist() == [[1, 2], [3, 4]]
    table("a,c\n1,2\n", "p11.csv")
    with refused("p11.csv has other columns.*lacks 'b' and adds 'c'"):
        distsom.open_dataset(tmp_path)


def test_text_is_parsed_once_into_a_folder_that_is_removed(table, tmp_path):
    data = table(CLEAN, scratch=tmp_path / "scratch")
    (tmp_path / "t.csv").unlink()
    nodes = distsom.SOM((1, 2)).fit(data).predict(data)
    del data
    gc.collect()
    assert len(nodes.compute()) == 6
    elsewhere = pickle.loads(pickle.dumps(nodes))
    del nodes
    gc.collect()
    assert not list((tmp_path / "scratch").iterdir())
    with refused("t.csv does not exist any more"):
        elsewhere.compute()


@pytest.mark.parametrize(
    ("text", "message"),
    [("1," * 100_001 + "1", "limit is 100,000"), ("1" * (2**24 + 1), "longer than")],
    ids=["columns", "line"],
)
def test_limits(table, text, message):
    with refused(message):
        table(text)


@pytest.mark.parametrize("path", sorted(TABLES.iterdir()), ids=lambda path: path.name)
def test_damaged_tables_are_read_or_get_a_message_that_names_them(table, rng, path):
    for _ in range(250):
        try:
            data = table(damaged(path.read_bytes(), rng))
            assert rows_of(data).shape == (data.n_samples, len(data.feature_names))
        except InputError as error:
            assert "t.csv" in str(error) and "cannot be read as text" not in str(error)


ODDITIES = [
    "", "# a note", ",,,", '1,2.5,"two\nlines",3', '1,2.5, "padded",3', "1,2.5,a,7.5", "1,NA,a,3", "1, 2.5 ,a,+3",
    "0x1F,2.5,a,3", "1,2.5,a", '1,2.5,"a"b,3', "1,oops,a,3", f"{2**53 + 1},2.5,a,3", "1,2.5,a,3\r", "Total,2.5,a,3",
]  # fmt: skip


@pytest.mark.parametrize("oddity", ODDITIES)
@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ",")])
def test_clean_pieces_read_as_they_do_line_by_line(oddity, separator, decimal, tmp_path, monkeypatch):
    rows = [f'{i},{i / 8},"kind {i % 3}",{i % 5}' for i in range(1300)]
    rows[1100] = oddity
    path = tmp_path / "t.csv"
    path.write_bytes("\n".join(["n,x,kind,y", *rows, ""]).replace(",", separator).replace(".", decimal).encode())

    def outcome(loses_scratch=False):
        try:
            data = distsom.open_dataset(path, label="kind")
            if loses_scratch and data.table.innermost._parts[0].piece:
                data.table.innermost._scratch.remove()
            data.write(tmp_path / "t.parquet")
            return data.left_out, pd.read_parquet(tmp_path / "t.parquet").to_csv()
        except ValueError as error:
            return str(error)

    with monkeypatch.context() as in_order:
        in_order.setattr(parsing, "can_split", lambda *_: False)
        slowly, taken, take = outcome(), [], batches.parse_clean
        in_order.setattr(lines, "_PIECE", 300)
        in_order.setattr(batches, "parse_clean", lambda *given: taken.append(take(*given)) or taken[-1])
        assert outcome() == slowly and sum(piece is not None for piece in taken) >= 5
    monkeypatch.setattr(batches, "_SAMPLE_LINES", 20)
    monkeypatch.setattr(pieces, "_PIECE_BYTES", 700)
    assert outcome() == slowly and outcome(loses_scratch=True) == slowly


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_file_may_be_cut_at_any_byte(end, tmp_path, monkeypatch):
    """Among the rows are a line break in quotes, letters of two bytes, a late label and a late word."""
    rows = [f"{i},{i / 4},é{i % 2},{i % 3}" for i in range(40)]
    like_rows = f"1,2,3,4{end}" * 4
    rows[20], rows[30], rows[35] = f'20,5.0,"é{end}{like_rows}",2', "30,7.5,é,1.0", "35,oops,é,1"

    def outcome(padding=0):
        title = "\ufeffA title" + "." * padding
        (tmp_path / "t.csv").write_bytes(end.join([title, "", "n,x,name,kind", *rows]).encode())
        data = distsom.open_dataset(tmp_path / "t.csv", label="kind", id="name", features="n")
        data.write(tmp_path / "t.parquet")
        with refused(r"row 36 \(line 44\): column 'x' holds 'oops'"):
            distsom.SOM().fit(distsom.open_dataset(tmp_path / "t.csv", features="x"))
        return pd.read_parquet(tmp_path / "t.parquet").to_csv(), bool(data.table.innermost._parts[0].piece)

    expected, ways = outcome()[0], set()
    monkeypatch.setattr(batches, "_SAMPLE_LINES", 6)
    monkeypatch.setattr(pieces, "_OVERLAP", 4)
    for padding in range(0, 60, 2):
        monkeypatch.setattr(pieces, "_PIECE_BYTES", 90 + 2 * padding)
        found, in_pieces = outcome(padding)
        assert found == expected
        ways.add(in_pieces)
    assert ways == ({False} if end == "\r" else {False, True})


def test_a_summary_row_is_seen_wherever_the_last_piece_ends(tmp_path, monkeypatch):
    (tmp_path / "t.csv").write_text("name,x\n" + "a,1\n" * 40 + "Total,40\n" + "\n" * 3)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress((tmp_path / "t.csv").read_bytes()))
    monkeypatch.setattr(batches, "_SAMPLE_LINES", 4)
    for length in range(20, 45):
        monkeypatch.setattr(lines, "_PIECE", length)
        monkeypatch.setattr(pieces, "_PIECE_BYTES", length)
        for name in ("t.csv", "t.csv.gz"):
            with refused("line 42 starts with 'Total'"):
                distsom.open_dataset(tmp_path / name)

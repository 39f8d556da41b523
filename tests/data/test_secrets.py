"""No credential in a URL reaches anything that is printed or written, however the URL is spelt."""

import logging
import re
import traceback
import warnings
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest
import rasterio
from click.testing import CliRunner
from fsspec.implementations.memory import MemoryFileSystem
from hypothesis import example, given, settings
from hypothesis import strategies as st

import distsom
from distsom._cli import cli
from distsom._data import faults
from distsom._urls import safe_message, safe_url
from tests.support import blobs, refused, rows_of
from tests.web import serving

pytestmark = pytest.mark.usefixtures("in_tmp")
FRAME = pd.DataFrame(blobs(60)[0]).add_prefix("x")
MARK = "zq9"  # Every piece of a secret begins with it, so that no part can show unnoticed.


def secrets(signs):
    return st.lists(st.sampled_from([*signs, ""]), max_size=3).map(lambda own: MARK + "".join(s + MARK for s in own))


QUERIES = st.tuples(st.sampled_from(["?sig=", "?", "?a=1&token=", "#", "?a= "]), secrets(" '\"/=&@+%:#?*[,.")).map(
    "".join
)
# In a URL that works, a password has its slashes, question marks and hashes quoted.
USERS = st.tuples(st.sampled_from(["", "me:", ":"]), secrets("@:'!=+$")).map(lambda pair: "".join(pair) + "@")
BROKEN_USERS = secrets("@:/?# '").map(lambda password: f"me:{password}@")
NAMES = st.sampled_from(["t", "my data", "it's", "a@b", "größe"])


@pytest.fixture
def web(in_tmp, monkeypatch):
    monkeypatch.setattr(faults, "_PAUSES", (0,) * len(faults._PAUSES))
    (in_tmp / "served").mkdir()
    with serving(in_tmp / "served") as server:
        yield server


def url_of(web, user, name, query):
    return web.url.replace("://", f"://{user}") + f"/{name}{query}"


def said_by(*arguments):
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    return result.exit_code, result.output


def raised_by(function, *arguments):
    """All that Python would print: the warnings, and the traceback with the errors behind it."""
    with warnings.catch_warnings(record=True) as found, pytest.raises((OSError, ValueError)) as error:
        warnings.simplefilter("always")
        function(*arguments)
    return "".join([*traceback.format_exception(error.value), *(str(one.message) for one in found)])


@settings(max_examples=300)
@given(
    st.sampled_from(["https://", "HTTP://", "https:/", " http://", "zip://a.csv::https://", "simplecache::http://"]),
    st.just("") | USERS | BROKEN_USERS,
    st.sampled_from(["host", "host:8080", "[::1]:80"]),
    NAMES,
    st.just("") | QUERIES,
)
def test_no_spelling_of_a_url_shows_its_secret(scheme, user, host, name, query):
    url = f"{scheme}{user}{host}/{name}.csv{query}"
    assert MARK not in safe_url(url)
    if "://" in scheme:
        assert MARK not in safe_message(f"It failed, url={url!r}: try again")
    if not user:
        assert safe_url(url) == f"{scheme}{host}/{name}.csv"


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("s3://key:se/cr+et@bucket/a", "s3://bucket/a"),
        ("az://box/a.csv?sv=1&sig=x/y", "az://box/a.csv"),
        ("s3://bucket/part-?.parquet", "s3://bucket/part-?.parquet"),
        ("s3://bucket/run@2024/a#1.csv", "s3://bucket/run@2024/a#1.csv"),
        ("ftp://me:p@ss@host/a", "ftp://host/a"),
        ("data/what?/a@b.csv", "data/what?/a@b.csv"),
        (r"C:\data\a@b.csv", r"C:\data\a@b.csv"),
    ],
)
def test_what_is_no_secret_stays(url, shown):
    assert safe_url(url) == shown


@settings(max_examples=8)
@given(st.just("") | USERS, NAMES, st.sampled_from([".csv", ".parquet"]), QUERIES)
@example("", "my data", ".csv", f"?sig={MARK}'{MARK}")
@example(f"me:{MARK}@{MARK}@", "t", ".parquet", f"?sig={MARK}/{MARK}")
def test_a_job_on_a_signed_url_prints_and_writes_no_secret(web, caplog, user, name, suffix, query):
    (FRAME.to_csv if suffix == ".csv" else FRAME.to_parquet)(f"served/{name}{suffix}", index=False)
    url = url_of(web, user, name + suffix, query)
    caplog.set_level(logging.INFO)
    for command in (
        ["fit", "kmeans", url, "-o", "served/m.npz", "--n-clusters", 2, "--max-iter", 1, "--init", "random"],
        ["predict", url_of(web, user, "m.npz", query), url, "-o", "out.csv", "--keep", "file"],
        ["info", url, "--json"],
        ["convert", url, "-o", "out.zarr"],
    ):
        status, output = said_by(*command)
        assert status == 0 and MARK not in output + caplog.text, output
    assert set(pd.read_csv("out.csv").file) == {name + suffix}
    assert not [path for path in Path().rglob("*") if path.is_file() and MARK.encode() in path.read_bytes()]


def test_an_exploration_prints_and_writes_no_secret(web):
    FRAME.to_csv("served/my data.csv", index=False)
    url = url_of(web, f"me:{MARK}@{MARK}@", "my data.csv", f"?{MARK}'{MARK} {MARK}")
    status, output = said_by("explore", url, "-o", "found", "--by", "file", "--shape", "2x2")
    assert status == 0 and "my data.csv" in output and MARK not in output
    assert not [path for path in Path("found").iterdir() if MARK.encode() in path.read_bytes()]


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".zarr", ".tif", ".h5", ".nc", ".fits", ".fcs", ".npz"])
@settings(max_examples=6)
@given(user=st.just("") | USERS, name=NAMES, query=QUERIES, fault=st.sampled_from([None, 403, 404, 503, "hang up"]))
def test_a_job_that_fails_shows_no_secret(web, suffix, user, name, query, fault):
    Path(f"served/{name}{suffix}").write_bytes(b"\0 damaged" * 9)
    web.fault, url = (lambda request: fault), url_of(web, user, name + suffix, query)
    assert MARK not in raised_by(distsom.load_model if suffix == ".npz" else distsom.open_dataset, url)
    status, output = said_by("info", url)
    assert status == (75 if fault in (503, "hang up") else 1) and MARK not in output


HDF5 = b"\x89HDF\r\n\x1a\n"
BEGINNINGS = [
    (".parquet", b"PAR1"), (".tif", b"II*\0\x08\0\0\0"), (".tif", b"MM\0+"), (".h5", HDF5), (".h5ad", HDF5),
    (".nc", HDF5), (".nc", b"CDF\x01"), (".fits", b"SIMPLE  ="), (".fcs", b"FCS3.1    "), (".npy", b"\x93NUMPY\x01\0"),
    (".xlsx", b"PK\x03\x04"), (".npz", b"PK\x03\x04"), (".csv.gz", b"\x1f\x8b\x08"),
]  # fmt: skip


@pytest.mark.parametrize(("suffix", "beginning"), BEGINNINGS)
def test_no_library_quotes_a_secret_for_a_damaged_file(web, caplog, capfd, suffix, beginning):
    Path(f"served/t{suffix}").write_bytes(beginning + b"\1 damaged" * 9)
    caplog.set_level(logging.INFO)
    url = url_of(web, f"me:{MARK}@", f"t{suffix}", f"?key={MARK}/{MARK}&sig={MARK}")
    said = raised_by(distsom.load_model if suffix == ".npz" else distsom.open_dataset, url)
    assert f"t{suffix}" in said and MARK not in said + caplog.text + capfd.readouterr().err


@pytest.mark.filterwarnings("ignore:Dataset has no geotransform")
@pytest.mark.parametrize(("user", "query"), [(f"me:{MARK}@", ""), ("", f"?sig={MARK}/{MARK}")])
def test_a_signed_scene_is_read_with_the_mask_beside_it(web, user, query):
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False),
        rasterio.open("served/t.tif", "w", "GTiff", 2, 1, 1, dtype="uint8") as scene,
    ):
        scene.write(np.uint8([[[3, 4]]]))
        scene.write_mask(np.array([[True, False]]))
    np.testing.assert_array_equal(rows_of(distsom.open_dataset(url_of(web, user, "t.tif", query))), [[3], [np.nan]])


@pytest.mark.parametrize("name", ["o.csv", "o.parquet", "o.zarr", "o/", "m.npz"])
def test_an_output_on_a_web_server_is_refused(web, name):
    FRAME.to_csv("t.csv", index=False)
    model, url = distsom.SOM.from_codebook(np.zeros((1, 1, FRAME.shape[1]))), f"{web.url}/{name}?sig={MARK}"
    model.save("m.npz")
    if name == "m.npz":
        raised, command = raised_by(model.save, url), ["fit", "kmeans", "--n-clusters", 2]
    else:
        raised, command = raised_by(model.predict_to, "t.csv", url), ["predict", "m.npz"]
    for said in (raised, said_by(*command, "t.csv", "-o", url)[1]):
        assert "can only be read" in said and MARK not in said


@pytest.mark.parametrize("method", ["pipe_file", "cp_file", "rm"])
def test_a_store_that_refuses_a_write_in_its_own_way_shows_no_secret(monkeypatch, method):
    def refuse(*_, **__):
        raise RuntimeError(f"Forbidden, url='https://host/o.csv?sig={MARK}'")

    monkeypatch.setattr(MemoryFileSystem, "store", {})
    monkeypatch.setattr(MemoryFileSystem, method, refuse)
    model = distsom.SOM.from_codebook(np.zeros((1, 1, FRAME.shape[1])))
    assert MARK not in raised_by(model.predict_to, FRAME, "memory://refusing/o.csv")


@pytest.mark.parametrize("spelt", ["HTTP://{}", "http:/{}", "htp://{}", "{}", "http://me:zq9/zq9@{}"])
def test_a_misspelt_url_shows_no_secret(web, spelt):
    url = spelt.format(web.url.removeprefix("http://")) + f"/t.csv?sig={MARK}"
    assert MARK not in raised_by(distsom.open_dataset, url)


def test_urls_that_differ_only_in_their_query_are_different_files(web):
    FRAME.to_parquet("served/get.parquet")
    urls = [f"{web.url}/get.parquet?id={number}&sig={MARK}/{MARK}" for number in (1, 2)]
    sheet = pd.DataFrame({"source": urls[::-1], "dose": [20, 10]})
    data = distsom.open_dataset(urls, samples=sheet)
    found = distsom.SOM.from_codebook(np.zeros((1, 1, 4))).assign(data, keep=["file", "source", "dose"]).compute()
    assert found.groupby("file").dose.mean().to_dict() == {"get.parquet (1)": 10, "get.parquet (2)": 20}
    assert MARK not in found.to_csv() + repr(data)
    with refused("among the files twice"):
        distsom.open_dataset([urls[0], urls[0]])


@pytest.mark.parametrize("path", [f"t.csv?sig={MARK}", "t.csv", "*.csv", quote("my data.csv") + "?a=[1]"])
def test_a_refusal_is_a_permission_error(web, path):
    web.fault = lambda request: 403
    with pytest.raises(PermissionError, match=re.escape("403 Forbidden")):
        distsom.open_dataset(f"{web.url}/{path}")

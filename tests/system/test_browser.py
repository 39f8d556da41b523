"""The report and both dashboards, in Chromium."""

import os
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

import distsom
from tests.support import BIN, ODD_TEXTS, blobs, wait_for
from tests.system.programs import background


@contextmanager
def opened(browser, path):
    """The page, with no network. It must ask for nothing and log no error."""
    with browser.new_context(offline=True) as context:
        page, problems = context.new_page(), []
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))
        page.goto(path.as_uri())
        yield page
    assert not problems


@pytest.fixture
def data():
    X, y = blobs(2000, 4, 4)
    return distsom.open_dataset(pd.DataFrame(X, columns=ODD_TEXTS).assign(kind=np.array(ODD_TEXTS)[y]), label="kind")


def pictures(page):
    widths = page.evaluate("[...document.images].map((image) => image.naturalWidth)")
    assert all(widths)
    return len(widths)


@pytest.mark.parametrize("topology", ["rectangular", "hexagonal"])
def test_pointing_at_a_node_shows_its_numbers(browser, data, tmp_path, topology):
    som = distsom.SOM((4, 6), topology=topology, normalization="zscore").fit(data)
    distsom.write_report(som, data, tmp_path / "report.html")
    quality, statistics = som.evaluate(data), som.node_statistics(data)
    with opened(browser, tmp_path / "report.html") as page:
        assert pictures(page) >= 4
        for node in np.argsort(quality.hits, axis=None)[-3:]:
            at = divmod(node, 6)
            page.hover(f'[data-node="{node}"]')
            assert page.inner_text("#node h3") == f"Node {node}: row {at[0]}, column {at[1]}"
            facts, labels, prototype = (
                dict(line.split("\t") for line in text.splitlines())
                for text in page.locator("#node table").all_inner_texts()
            )
            assert int(facts["hits"]) == quality.hits[at] and next(iter(labels)) == statistics.majority_label[at]
            assert float(facts["quantization error"]) == pytest.approx(quality.quantization_error_map[at], rel=1e-3)
            assert [float(prototype[name]) for name in ODD_TEXTS] == pytest.approx(som.prototypes()[at], rel=1e-3)


@pytest.mark.parametrize("model", [distsom.SOM((3, 3)), distsom.KMeans(4), distsom.RBFClassifier(8)], ids=type)
def test_text_appears_as_typed(browser, data, tmp_path, model):
    distsom.write_report(model.fit(data), data, tmp_path / "report.html")
    with opened(browser, tmp_path / "report.html") as page:
        assert set(ODD_TEXTS) <= set(page.locator("td").all_inner_texts()) and pictures(page) >= 2


@contextmanager
def dashboard_of_a_fit(engine, folder):
    np.save(folder / "rows.npy", blobs(300_000)[0])
    command = [BIN / "distsom", "fit", "som", "rows.npy", "-o", "som.npz", "--n-epochs", "99999", "--engine", engine]
    with background(command, folder / "log", cwd=folder) as fit:
        wait_for(lambda: "som-epoch 2/" in (folder / "log").read_text(), 120)
        try:
            yield (folder / "log").read_text().partition("Dashboard: ")[2].split()[0]
        finally:
            fit.terminate()
            fit.wait(60)


def test_the_dask_dashboard_shows_the_named_work(browser, tmp_path):
    # Bokeh draws on a canvas, so ask its document what it draws.
    drawn = "JSON.stringify([...window.Bokeh?.documents[0]?.all_models ?? []].map((model) => model.data?.name))"
    with dashboard_of_a_fit("dask", tmp_path) as link, browser.new_page() as page:
        page.goto(link)
        assert wait_for(lambda: "som-epoch" in page.evaluate(drawn))
        page.screenshot(path=tmp_path / "dask.png")


def test_the_ray_dashboard_shows_the_named_work(browser, tmp_path):
    with dashboard_of_a_fit("ray", tmp_path) as link, browser.new_page() as page:
        page.goto(f"{link}/#/jobs/01000000")
        page.fill("input[type=password]", os.environ["RAY_AUTH_TOKEN"])
        page.get_by_role("button", name="Submit").click()
        page.wait_for_selector("input[type=password]", state="detached")
        page.reload()
        page.get_by_text("Task Table").click()
        assert wait_for(lambda: "som-epoch" in page.inner_text("body"))
        page.screenshot(path=tmp_path / "ray.png", full_page=True)

"""The report and both dashboards, in Chromium."""

import os
from contextlib import contextmanager
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import distsom
from distsom._report.wording import number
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
                dict(line.split("\t")[:2] for line in text.splitlines() if "\t" in line)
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


@pytest.fixture(scope="module")
def grouped(tmp_path_factory):
    """A report on 40 groups and 26 labels, and its map."""
    (X, y), path = blobs(4000, 4, 26), tmp_path_factory.mktemp("grouped") / "report.html"
    frame = pd.DataFrame(X).add_prefix("x").assign(kind=[f"kind {n}" for n in y], site=y % 3)
    data = distsom.open_dataset(frame, label="kind", features=["x0", "x1", "x2", "x3"])
    som = distsom.SOM((8, 10)).fit(data)
    som.cluster_nodes(40)
    distsom.write_report(som, data, path, by="site")
    return path, som, som.node_statistics(data)


def fills(page):
    return page.eval_on_selector_all("[data-node]", "(cells) => cells.map((cell) => cell.getAttribute('fill'))")


def test_layers_finding_and_going_back(browser, grouped):
    path, som, statistics = grouped
    with opened(browser, path) as page:
        assert pd.factorize(np.array(fills(page)))[0].tolist() == pd.factorize(som.node_groups_.ravel())[0].tolist()
        page.select_option("#find", label="kind 7")
        present = statistics.label_counts[..., list(statistics.classes).index("kind 7")].ravel() > 0
        assert [fill != "#fff" for fill in fills(page)] == present.tolist()
        for layer in ("commonest site", "commonest label", "x2"):
            page.select_option("#layer", label=layer)
        assert fills(page)[som.prototypes()[..., 2].argmax()] == "#fde725"
        page.goto("about:blank")
        page.go_back()
        page.wait_for_timeout(100)
        shown = fills(page)
        page.dispatch_event("#layer", "change")
        assert fills(page) == shown


def test_the_keyboard_moves_pins_and_sorts(browser, grouped):
    with opened(browser, grouped[0]) as page:
        page.click('[data-node="0"]')
        for key in ("ArrowLeft", "ArrowDown", "ArrowRight", "Shift+Tab", "Tab"):
            page.keyboard.press(key)
        assert (
            page.evaluate("document.activeElement.id + getComputedStyle(document.activeElement).outlineStyle")
            == "mapsolid"
        )
        page.hover('[data-node="5"]')
        assert page.inner_text("#node h3") == "Node 11: row 1, column 1"
        page.keyboard.press("Escape")
        page.hover('[data-node="6"]')
        assert page.inner_text("#node h3").startswith("Node 6:")
        page.get_by_role("button", name="rows", exact=True).first.press("Enter")
        sizes = [int(text) for text in page.locator("details").first.locator("td:nth-child(2)").all_inner_texts()]
        assert len(sizes) == 40 and sizes == sorted(sizes)


def test_phone_width_print_and_downloads(browser, grouped):
    with opened(browser, grouped[0]) as page:
        for link, start in (
            ('a[download="Groups.csv"]', '"group"'),
            ('a[download="Hits.svg"]', "<?xml"),
            ("#save", "<svg"),
        ):
            with page.expect_download() as download:
                page.click(link)
            assert download.value.path().read_text().startswith(start)
        cut_off = "[...document.querySelectorAll('html, {}')].filter((e) => e.scroll{size} > e.client{size} + 1).length"
        page.set_viewport_size({"width": 360, "height": 640})
        assert page.evaluate(cut_off.format("#node", size="Width")) == 0
        page.evaluate("controls.scrollIntoView()")
        page.click("#zoom")
        page.click('[data-node="11"]')
        panel, cell = (page.locator(name).first.bounding_box() for name in ("#node h3", '[data-node="11"]'))
        assert cell["y"] + cell["height"] < panel["y"] < 600 and cell["width"] >= 40
        assert min(page.locator(name).bounding_box()["height"] for name in ("#layer", "#find", "#save", "#zoom")) >= 44
        page.evaluate("document.querySelector('.scroll').scrollLeft = 300")
        assert page.locator(".scroll td").first.bounding_box()["x"] >= 0
        page.set_viewport_size({"width": 720, "height": 1000})
        page.emulate_media(media="print")
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert page.locator("details:not([open])").count() == 0
        assert page.evaluate(cut_off.format(".printed", size="Width")) == 0
        on_paper, on_screen = (page.locator("details").first.locator(f"{name} th") for name in (".printed", ".scroll"))
        assert set(on_paper.all_inner_texts()) == set(on_screen.all_text_contents())
        assert page.evaluate("getComputedStyle(document.querySelector('figure')).breakInside") == "avoid"


def test_a_downloaded_map_has_what_is_shown_with_its_title_legend_and_size(browser, grouped):
    with opened(browser, grouped[0]) as page:
        for menu, choice, words in (
            ("#layer", "group", {"Map: group", "G0"}),
            ("#layer", "commonest site", {"Map: commonest site", "2"}),
            ("#find", "kind 7", {"Map: share of a node's rows with label kind 7", "0%", "100%"}),
        ):
            page.select_option(menu, label=choice)
            with page.expect_download() as download:
                page.click("#save")
            figure = ElementTree.parse(download.value.path()).getroot()
            assert choice in download.value.suggested_filename and figure.get("width").endswith("mm")
            assert words <= {text.text.rstrip("*") for text in figure.findall("{*}text")}
            assert [cell.get("fill") for cell in figure.findall(".//*[@data-node]")] == fills(page)
            assert figure.find(".//*[@id='cursor']") is None
        assert page.evaluate("layer.selectedOptions[0].text") == "share of what is found"
        page.select_option("#find", label="nothing")
        assert page.evaluate("layer.selectedOptions[0].text") == "commonest site"


def test_the_page_and_its_script_write_numbers_alike(browser, grouped):
    values = [0, -0.5, 0.000123456, 1.23456e-7, 1e-5, 12.3456, 999.99, 1234.4, 9999.6, -1234567.8, 2.5e20]
    with opened(browser, grouped[0]) as page:
        assert page.evaluate("(values) => values.map(number)", values) == list(map(number, values))


@contextmanager
def dashboard_of_a_fit(engine, folder):
    np.save(folder / "rows.npy", blobs(300_000)[0])
    command = [BIN / "distsom", "fit", "som", "rows.npy", "-o", "som.npz", "--n-epochs", "99999", "--n-passes", "none"]
    command += ["--engine", engine, "--n-workers", "1"]  # The browser needs a core too.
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


def test_the_ray_dashboard_shows_the_named_work(browser, tmp_path):
    with dashboard_of_a_fit("ray", tmp_path) as link, browser.new_page() as page:
        page.goto(f"{link}/#/jobs/01000000")
        page.fill("input[type=password]", os.environ["RAY_AUTH_TOKEN"])
        page.get_by_role("button", name="Submit").click()
        page.wait_for_selector("input[type=password]", state="detached")
        page.reload()
        page.get_by_text("Task Table").click()
        assert wait_for(lambda: "som-epoch" in page.inner_text("body"))

"""`make bench` writes the tables of the manual."""

from benchmarks.measure import Figure
from benchmarks.page import rewritten

PAGE = "<!-- machine -->\nold CPU\n\n<!-- benchmarks: a b -->\n| one |\n\nText.\n<!-- benchmarks: c -->\n| two |\n"
FIGURES = {
    "a": [Figure("speed", 2, least=3), Figure("sound", 0, most=1, is_check=True)],
    "b": [Figure("broken", 2, most=1, is_check=True)],
}


def test_a_table_is_written_once_all_its_benchmarks_have_run_and_shows_every_miss():
    page = rewritten(PAGE, FIGURES, "old CPU")
    assert "| speed | 2 | ≥ 3 **missed** |" in page and "| broken |" in page and "sound" not in page
    assert "| one |" not in page and page.endswith("|\n\nText.\n<!-- benchmarks: c -->\n| two |\n")
    assert rewritten(PAGE, {"a": FIGURES["a"]}, "old CPU") == PAGE


def test_another_machine_writes_all_tables_or_none():
    assert rewritten(PAGE, FIGURES, "new CPU") == PAGE
    page = rewritten(PAGE, FIGURES | {"c": [Figure("size", 1)]}, "new CPU")
    assert "new CPU" in page and "old CPU" not in page and "| two |" not in page

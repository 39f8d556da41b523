"""The README, the manual and the examples run as they are written."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, run

PAGES = [ROOT / "README.md", ROOT / "deploy" / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"(<!-- needs a cluster -->\n)?```(\w*)\n(.*?)```", re.DOTALL)
EXAMPLES = {
    "climate_field": r"El Niño.* 1983 .* 1998 .*\nLa Niña.* 1989 .* 2011",
    "dask_and_ray": "The same bits: True",
    "embed_docstrings": r"\d,\d{3} rows",
    "first_map": r"purity +0\.9",
    "larger_than_memory": "n_samples +531,720",
    "moving_over": r"accuracy 0\.9(.|\n)*from blocks: True",
    "rbf_classifier": r"accuracy +0\.9[89]",
    "tutorial_data": "Wrote fcs/",
    "time_series": r"euclidean: purity 0\.[56]\d\ndtw: purity (0\.[789]|1)",
}


def printed_by(program, *words):
    if program == "distsom":
        return run(*words)
    if program == "head":
        return "".join(Path(words[1]).read_text().splitlines(True)[: -int(words[0])])
    if program == "python":
        runpy.run_path(ROOT / words[0])
    return ""


def without_numbers(line):
    """Numbers, and the order of groups, may differ with the CPU."""
    return re.sub(r"[-\d.,e]*\d|\s", "", line)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere_and_blocks_run(page, after_demo, capsys):
    for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / link).exists()
    names, printed = {}, ""
    for remote, language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            program = compile(code, page.name, "exec")
            if not remote:
                capsys.readouterr()
                exec(program, names)
                printed = capsys.readouterr().out
        elif language == "sh" and not remote:
            commands = [shlex.split(line, True) for line in code.replace("\\\n", "").split("\n")]
            printed = "".join(printed_by(*words) for words in commands if words)
        elif language == "text" and page.parent.name == "tutorials":
            shown = set(map(without_numbers, code.splitlines())) - {"…"}
            assert shown <= set(map(without_numbers, printed.splitlines()))


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda script: script.stem)
def test_example(script, in_tmp):
    printed = subprocess.check_output([sys.executable, script], text=True)
    assert re.search(EXAMPLES[script.stem], printed)
    assert all((in_tmp / name).stat().st_size for name in re.findall(r"[\w-]+\.(?:png|html|parquet)", printed))


def test_the_reference_is_up_to_date():
    written = runpy.run_path(ROOT / "docs" / "make_reference.py")["reference"]()
    assert (ROOT / "docs" / "reference.md").read_text() == written, "Run `make docs`."

import pytest

import distsom
from tests.engines import jobs


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    return jobs.write_inputs(tmp_path_factory.mktemp("inputs"))


@pytest.fixture(scope="session")
def on_one_thread(inputs, tmp_path_factory):
    with distsom.connect(n_workers=1):
        return {
            "whole job": jobs.whole_job(inputs, tmp_path_factory.mktemp("out")),
            "map": jobs.small_map(inputs),
            "rows": jobs.back_to_rows(inputs, tmp_path_factory.mktemp("rows")),
        }

"""The limits of docs/data.md that take long or much memory to reach."""

import pytest

from tests import limits


@pytest.mark.parametrize(
    ("job", "size", "megabytes"),
    [
        (limits.vector, 10_000_000, 7000),
        (limits.field, 10_000_000, 9000),
        (limits.parquet_columns, 100_000, 2000),
        (limits.text_columns, 100_000, 1000),
        (limits.text_line, 2**24, 1500),
        (limits.classes, 10_000, 3000),
        (limits.predicted_rows, 2_000_000, 700),
    ],
)
def test_an_edge_under_a_memory_cap(job, size, megabytes, tmp_path):
    _, peak, _ = limits.measured(job, size, tmp_path)
    assert peak < megabytes

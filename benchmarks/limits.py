"""Time and memory at ten times the features, the classes and the size of a chunk."""

from benchmarks.measure import Figure
from tests import limits

JOBS = [
    ("Features of an array", limits.vector, 10_000_000),
    ("Cells of a field", limits.field, 10_000_000),
    ("Columns of Parquet", limits.parquet_columns, 100_000),
    ("Columns of text", limits.text_columns, 100_000),
    ("Classes", limits.classes, 10_000),
    ("Rows of one Zarr chunk", limits.one_chunk, 4_000_000),
]


def run(folder):
    for name, job, size in JOBS:
        (short, small, _), (long, large, _) = (limits.measured(job, count, folder) for count in (size // 10, size))
        name = f"{name}, {size:,}"
        yield Figure(
            f"{name}: time over a tenth's", long / short, f"{long:.1f} s and {short:.2f} s", most=15, is_check=True
        )
        yield Figure(
            f"{name}: peak memory over a tenth's",
            large / small,
            f"{large:,.0f} MB, {long:.0f} s",
            most=10,
            is_check=job is not limits.vector,
        )

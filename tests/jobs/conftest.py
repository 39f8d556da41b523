import pandas as pd
import pytest

from tests.support import blobs


@pytest.fixture
def rows(in_tmp):
    """The folder "rows", with 16 files that are a block each."""
    X, y = blobs(16 * 9000)
    frame = pd.DataFrame(X).add_prefix("x").assign(key=range(len(X)), kind=y)
    (in_tmp / "rows").mkdir()
    for number in range(16):
        frame[9000 * number : 9000 * (number + 1)].to_parquet(f"rows/{number:02}.parquet", index=False)
    return frame

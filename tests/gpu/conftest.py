import pytest

import distsom


@pytest.fixture(scope="session", autouse=True)
def needs_a_gpu():
    """Without one, every test here fails with the reason."""
    distsom.connect(device="cuda").close()

"""A version of Dask or Ray that lacks a private part which we use is refused by name."""

import dask._task_spec
import dask.array as da
import pytest
from ray._private import ray_constants

import distsom
from distsom._execution.engines import internals


def test_a_switch_of_rays_is_put_back_and_an_unknown_one_is_named(monkeypatch):
    monkeypatch.setattr(ray_constants, "ENABLE_RAY_CLUSTER", True)
    with internals.ray_switch_off("ENABLE_RAY_CLUSTER"):
        assert ray_constants.ENABLE_RAY_CLUSTER is False
    assert ray_constants.ENABLE_RAY_CLUSTER is True
    assert ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR == "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"
    monkeypatch.delattr(ray_constants, "ENABLE_RAY_CLUSTER")
    with pytest.raises(ImportError, match=r"does not know ray [\d.]+, which lacks .*ENABLE_RAY_CLUSTER"):
        distsom.connect("ray")


def test_a_dask_without_the_parts_that_we_use_is_named(monkeypatch):
    rows = da.ones((4, 2))
    with pytest.raises(ImportError, match="does not know distributed"):
        internals.wake_stranded_tasks("client", object())
    monkeypatch.delattr(dask._task_spec, "convert_legacy_graph")
    with pytest.raises(ImportError, match=r"does not know dask [\d.]+, which lacks .*convert_legacy_graph"):
        distsom.SOM((1, 1)).fit(rows)

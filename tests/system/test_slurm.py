"""The manual's recipe, on a real Slurm with one node."""

import re
import sys

import zarr

import distsom
from tests.support import ROOT, bits, blobs, wait_for
from tests.system.hosts import Network
from tests.system.programs import call, succeeds

# The node claims the size that the recipe asks for.
SETTINGS = """
ClusterName=test
SlurmctldHost=head
SlurmUser=root
AuthInfo=socket={disk}/munge.socket
StateSaveLocation={disk}/state
SlurmdSpoolDir={disk}/spool
SlurmctldPidFile={disk}/slurmctld.pid
SlurmdPidFile={disk}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SlurmdParameters=config_overrides
NodeName=head CPUs=32 RealMemory=200000
PartitionName=all Nodes=head Default=YES
"""


def test_the_manuals_recipe(tmp_path):
    zarr.create_array(store := tmp_path / "events.zarr", data=blobs(40_000)[0], chunks=(5000, 4))
    [recipe] = re.findall(r"```python\n(from dask_jobqueue .*?)```", (ROOT / "deploy/README.md").read_text(), re.DOTALL)
    smaller = {"processes=4": "processes=1", "jobs=8": "jobs=2", "n_workers=32": "n_workers=2", "3600": "120"}
    for old, new in (smaller | {"/scratch/events.zarr": store, "som.npz": tmp_path / "som.npz"}).items():
        assert old in recipe
        recipe = recipe.replace(old, str(new))
    with Network(tmp_path, {"SLURM_CONF": tmp_path / "slurm.conf"}) as network:
        node, disk = network.host("head"), network.disk
        (tmp_path / "slurm.conf").write_text(SETTINGS.format(disk=disk))
        call(*node.command("mungekey", "--create", "--keyfile=munge.key"))
        files = [f"--{name}-file={disk}/munge.{name}" for name in ("key", "pid", "seed")]
        node.start("munged", "--foreground", "--force", f"--socket={disk}/munge.socket", *files)
        wait_for(lambda: succeeds(*node.command("munge", "--no-input", f"--socket={disk}/munge.socket")))
        node.start("slurmctld", "-D")
        node.start("slurmd", "-D")
        wait_for(lambda: succeeds(*node.command("sh", "-c", "sinfo | grep idle")))
        call(*node.command("timeout", 300, sys.executable, "-c", recipe))
        wait_for(lambda: not call(*node.command("squeue", "--noheader")))
    assert bits(distsom.load_model(tmp_path / "som.npz").codebook_) == bits(distsom.SOM((40, 40)).fit(store).codebook_)

"""The current snapshot of a Delta Lake table. Its log says which Parquet files hold the rows."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from ..._errors import InputError, import_extra
from ..._numerics import Array
from ..location import Location, reading
from ..request import Request
from ..scratch import StandIn
from ..table import Table
from .parquet import Footer, parquet_table, plain_type, read_footers

LOG = "_delta_log"
_UNDERSTOOD = {
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "v2Checkpoint",
    "vacuumProtocolCheck",
}


def _with_local_log(at: Location) -> Location:
    """deltalake has its own clients for object stores. With a copy of the log, only fsspec needs the credentials."""
    if at.local:
        return at
    copy = StandIn.new(at, "table", None)
    root = at.path.rstrip("/")
    paths = [*at.fs.find(f"{root}/{LOG}"), *at.fs.glob(f"{root}/**/deletion_vector_*.bin")]
    at.fs.get(paths, [copy.path + path.removeprefix(root) for path in paths])
    return copy


def _kept_rows(snapshot: Any) -> dict[str, Array]:
    """For each file with deleted rows, by its path in the table, which of its first rows remain."""
    if "deletionVectors" not in (snapshot.protocol().reader_features or ()):
        return {}
    root = unquote(snapshot.table_uri).rstrip("/") + "/"
    return {
        unquote(path.as_py()).removeprefix(root): kept.values.to_numpy(zero_copy_only=False)
        for batch in pa.RecordBatchReader.from_stream(snapshot.deletion_vectors())
        for path, kept in zip(batch["filepath"], batch["selection_vector"], strict=True)
    }


def _in_snapshot(footer: Footer, keys: Mapping[str, object], names: list[str], kept: Array | None) -> Footer:
    """A column that was added after this file was written is empty in it."""
    lacking = dict.fromkeys(name for name in names if name not in footer.types)
    if kept is not None:
        kept = np.concatenate([kept, np.ones(sum(footer.groups) - len(kept), bool)])
    return footer._replace(keys=lacking | dict(keys), kept=kept)


def open_delta(at: Location, files: list[Location], request: Request) -> Table:
    deltalake, [root] = import_extra("deltalake", "Reading Delta Lake", "delta"), files
    with reading(root, "Delta Lake"):
        log = _with_local_log(root)
        snapshot = deltalake.DeltaTable(log.path)
        unknown = set(snapshot.protocol().reader_features or ()) - _UNDERSTOOD
        if snapshot.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
            unknown.add("columnMapping")
        if unknown:
            raise InputError(f"{root} uses Delta's {min(unknown)}, which is not read. Export its rows to Parquet.")
        types = {field.name: plain_type(field.type) for field in pa.schema(snapshot.schema().to_arrow())}
        keys, kept = snapshot.metadata().partition_columns, _kept_rows(snapshot)
        added = pa.table(snapshot.get_add_actions())  # Flattening fails if only some files have a vector.
    if not added.num_rows:
        raise InputError(f"{root} has no rows in its current version, {snapshot.version()}.")
    order = [("modification_time", "ascending"), ("path", "ascending")]
    added = added.sort_by(order).select(["path", "partition"] if keys else ["path"]).to_pylist()
    paths = [unquote(entry["path"]) for entry in added]
    if elsewhere := [path for path in paths if "://" in path or path.startswith("/")]:
        raise InputError(f"{root} is a shallow clone, whose rows lie elsewhere: {elsewhere[0]}. Open the original.")
    if strays := kept.keys() - set(paths):
        raise InputError(f"{root} has deleted rows in {min(strays)}, which is none of its files. Export its rows.")
    footers = [
        _in_snapshot(footer, entry.get("partition") or {}, list(types), kept.get(path))
        for footer, entry, path in zip(read_footers([root / path for path in paths]), added, paths, strict=True)
    ]
    table = parquet_table(str(at), footers, types, keys)
    table.files = [footer.file for footer in footers]
    table.details |= {"format": "Delta Lake", "version": snapshot.version()}
    return table

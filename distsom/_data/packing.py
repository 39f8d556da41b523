"""Unfinished work as bytes, to the last bit and without a pickle, and the keys by which a job finds it again.

Only the version of distsom that packed a value unpacks it, since every key holds that version.
"""

import hashlib
import io
import json
import pickle
import sys
import types
import zipfile
from collections.abc import Callable
from typing import Any, cast

import numpy as np
import pyarrow as pa
from scipy import sparse

from .. import __version__
from .._numerics import Array


class NotPackable(Exception):
    pass


def _encoded(value: Any, arrays: list[Array]) -> object:
    def each(items: Any) -> list[object]:
        return [_encoded(item, arrays) for item in items]

    def kept(array: Array) -> int:
        arrays.append(array)
        return len(arrays) - 1

    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if kind in (list, tuple, dict):
        return each(value) if kind is list else {kind.__name__: each(value.items() if kind is dict else value)}
    if isinstance(value, tuple) and kind.__module__.startswith("distsom."):
        return {"record": [kind.__module__, kind.__name__, each(value)]}
    if kind is np.ndarray and value.dtype.kind in "OT":
        return {"objects": [each(value.ravel().tolist()), value.shape, value.dtype.kind]}
    if kind is np.ndarray or isinstance(value, np.generic):
        return {"array" if kind is np.ndarray else "scalar": kept(np.asarray(value))}
    if kind is sparse.csr_array:
        return {"sparse": each([(value.data, value.indices, value.indptr), tuple(map(int, value.shape))])}
    if kind is pa.Table:
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), value.schema) as stream:
            stream.write_table(value)
        return {"table": kept(np.frombuffer(sink.getvalue(), np.uint8))}
    raise NotPackable(kind.__name__)


def _record(module: str, name: str, fields: list[object]) -> object:
    kind = getattr(sys.modules.get(module), name, None)
    if not (module.startswith("distsom.") and isinstance(kind, type) and issubclass(kind, tuple)):
        raise NotPackable(name)
    return cast(Any, kind)(*fields)


def packed(value: object) -> bytes:
    """Numbers, texts, arrays and tables, in lists, dicts, tuples and our own named tuples."""
    arrays: list[Array] = []
    header = json.dumps(_encoded(value, arrays))
    np.savez(file := io.BytesIO(), *arrays, header=np.frombuffer(header.encode(), np.uint8))
    return file.getvalue()


def unpacked(content: bytes) -> Any:
    """Damaged bytes are not packable either."""
    decoders: dict[str, Callable[[Any], object]] = {
        "tuple": tuple,
        "dict": dict,
        "record": lambda given: _record(*given),
        "objects": lambda given: np.fromiter(given[0], object).reshape(given[1]).astype(given[2]),
        "array": lambda number: archive[f"arr_{number}"],
        "scalar": lambda number: archive[f"arr_{number}"][()],
        "sparse": lambda given: sparse.csr_array(*given),
        "table": lambda number: pa.ipc.open_stream(archive[f"arr_{number}"].tobytes()).read_all(),
    }

    def decoded(node: dict[str, object]) -> object:
        [(kind, given)] = node.items()
        return decoders[kind](given)

    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            return json.loads(archive["header"].tobytes(), object_hook=decoded)
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise NotPackable(str(error)) from None


class _Hashing(pickle.Pickler):
    def __init__(self, stand_in: Callable[[object], object]) -> None:
        self.hash, self.stand_in = hashlib.sha256(), stand_in
        super().__init__(types.SimpleNamespace(write=self.hash.update), protocol=4)
        self.fast = True  # Equal values then give equal bytes, whether or not they are one object.

    def persistent_id(self, value: object) -> object:
        if not isinstance(value, np.ndarray):
            return self.stand_in(value)
        if value.dtype.kind in "OT":
            return value.shape, value.tolist()
        cells = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
        return str(value.dtype), value.shape, hashlib.sha256(cells.data).digest()


def key_of(*values: object, stand_in: Callable[[object], object] = lambda value: None) -> str:
    """A hash of the values and of distsom's version. `stand_in` may give what counts in place of some object."""
    (hashing := _Hashing(stand_in)).dump((__version__, values))
    return hashing.hash.hexdigest()[:24]

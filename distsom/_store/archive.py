"""The container of model files and checkpoints: one .npz with a JSON header, and never a pickle."""

import functools
import json
import zipfile
from collections.abc import Mapping
from typing import IO, Any, TypeAlias

import numpy as np
import pandas as pd

from .._data import Location
from .._data.location import reading
from .._data.replacing import FileKind
from .._data.staging import written_whole
from .._errors import InputError
from .._numerics import Array

Content: TypeAlias = Mapping[str, Any]  # A file's header, with its arrays in place.

VERSION = 3  # Only this one is written. `upgrade` reads the earlier ones.
MAX_UNPACKED = 2**33


def _pack(value: object, path: str, arrays: dict[str, Array]) -> Any:
    """The value as JSON, in which an array is the name of its entry in the file."""
    if isinstance(value, np.ndarray):
        boxed = value.dtype.kind in "OT"
        if boxed:
            dates = pd.api.types.infer_dtype(value.ravel()) == "date"
            value = np.array(value.tolist(), "datetime64[D]" if dates else None)
        if value.dtype.hasobject:
            raise InputError(f"{path} cannot be saved: it holds Python objects that are not text, numbers or dates.")
        arrays[path] = value
        return {"$objects" if boxed else "$array": path}
    if isinstance(value, dict):
        return {key: _pack(item, f"{path}.{key}".lstrip("."), arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_pack(item, f"{path}.{i}", arrays) for i, item in enumerate(value)]
        return items if isinstance(value, list) else {"$tuple": items}
    return value.item() if isinstance(value, np.generic) else value


def _is_archive(kind: str, stream: IO[bytes]) -> bool:
    try:
        with zipfile.ZipFile(stream) as archive, archive.open("header.npy") as header:
            return f'{{"format": "distsom {kind}"'.encode() in header.read(256)
    except (zipfile.BadZipFile, KeyError):
        return False


def archive_kind(kind: str) -> FileKind:
    return FileKind(f"a distsom {kind}", functools.partial(_is_archive, kind))


def write_archive(target: Location, kind: str, content: Mapping[str, object]) -> None:
    arrays: dict[str, Array] = {}
    header = json.dumps({"format": f"distsom {kind}", "version": VERSION} | _pack(content, "", arrays))
    _check_size(target, len(header) + sum(array.nbytes for array in arrays.values()))
    with written_whole(target, archive_kind(kind)) as file:
        np.savez(file, header=np.frombuffer(header.encode(), np.uint8), **arrays)  # type: ignore[arg-type]


def _check_size(file: Location, size: int) -> None:
    if size > MAX_UNPACKED:
        raise InputError(f"{file} unpacks to {size:,} bytes, and the limit is {MAX_UNPACKED:,}.")


def read_archive(source: Location, kind: str) -> dict[str, Any]:
    with reading(source, f"a distsom {kind}"), source.open() as file, zipfile.ZipFile(file) as archive:
        _check_size(source, sum(entry.file_size for entry in archive.infolist()))

        def array(name: str) -> np.ndarray:
            with archive.open(f"{name}.npy") as entry:
                values = np.lib.format.read_array(entry, allow_pickle=False)
                entry.read()  # reaching the end checks the checksum
            return values

        def unpack(node: dict[str, Any]) -> object:
            if "$array" in node or "$objects" in node:
                return array(node["$array"]) if "$array" in node else array(node["$objects"]).astype(object)
            return tuple(node["$tuple"]) if "$tuple" in node else node

        if "header.npy" not in archive.namelist():
            raise ValueError("it has no header")
        text = array("header").tobytes()
        header = json.loads(text)
        if header["format"] != f"distsom {kind}":
            raise InputError(f"{source} is a {header['format']}, not a distsom {kind}.")
        if header["version"] > VERSION:
            raise InputError(
                f"{source} has format version {header['version']}, and this distsom reads up to {VERSION}. Upgrade it."
            )
        return json.loads(text, object_hook=unpack)

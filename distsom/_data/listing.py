"""Listing a large folder of an object store. S3 gives 1,000 keys at a time, so ranges of keys are asked for at once."""

import itertools
import operator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import fsspec

_THREADS, _PAGE = 32, 1000


class _Range(NamedTuple):
    after: str
    last: str | None  # None stands for no limit.

    def holds(self, key: str) -> bool:
        return self.after < key and (self.last is None or key <= self.last)


class _NotInOrder(Exception):
    pass


def _rest(whole: _Range, keys: list[str], n_fixed: int) -> list[_Range]:
    """What a page has left of a range, cut where the next keys would lie if these count up."""
    last = keys[-1]
    n_varying = 1 + sum(1 for _ in itertools.takewhile(bool, map(operator.eq, keys[0], last)))
    cuts = [
        last[:place] + digit
        for place in range(n_fixed, min(n_varying, len(last)))
        if last[place].isdigit()
        for digit in "123456789"
    ]
    rest = whole._replace(after=last)
    ends: list[str | None] = [*sorted(cut for cut in cuts if rest.holds(cut) and cut != rest.last), rest.last]
    return [_Range(after or last, end) for after, end in zip([last, *ends], ends, strict=False)]


def _in_ranges(fs: Any, bucket: str, prefix: str) -> dict[str, dict[str, Any]]:
    def page(wanted: _Range) -> tuple[list[dict[str, Any]], list[_Range]]:
        start = {"StartAfter": wanted.after} if wanted.after else {}
        answer = fs.call_s3("list_objects_v2", Bucket=bucket, Prefix=prefix, MaxKeys=_PAGE, **start, **fs.req_kw)
        entries = answer.get("Contents", [])
        keys, has_more = [entry["Key"] for entry in entries], answer.get("IsTruncated")
        if keys != sorted(keys) or (has_more and not keys) or (keys and keys[0] <= wanted.after):
            raise _NotInOrder
        rest = _rest(wanted, keys, len(prefix)) if has_more and wanted.holds(keys[-1]) else []
        return [entry for entry in entries if wanted.holds(entry["Key"])], rest

    found: dict[str, dict[str, Any]] = {}
    ranges = [_Range("", None)]
    with ThreadPoolExecutor(_THREADS) as pool:
        while ranges:
            pages = list(pool.map(page, ranges))
            found |= {f"{bucket}/{own['Key']}": own | {"size": own["Size"]} for entries, _ in pages for own in entries}
            ranges = [own for _, rest in pages for own in rest]
    return dict(sorted(found.items()))


def objects_below(fs: fsspec.AbstractFileSystem, folder: str) -> dict[str, Any]:
    """What a listing says of each, by its path. Amazon's directory buckets do not list their keys in order."""
    bucket, _, key = folder.partition("/")
    if hasattr(fs, "call_s3") and not fs.version_aware and not bucket.endswith("--x-s3"):
        try:
            return _in_ranges(fs, bucket, f"{key}/".lstrip("/"))
        except (_NotInOrder, FileNotFoundError):
            pass
    return fs.find(folder, detail=True)

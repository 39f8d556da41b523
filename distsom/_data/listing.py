"""Listing a large folder of an object store. S3 gives 1,000 keys at a time, so ranges of keys are asked for at once."""

import itertools
import operator
import string
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import fsspec

_THREADS, _PAGE = 32, 1000
_HIGHEST = "\U0010ffff"  # No character sorts after it.


class _Range(NamedTuple):
    prefix: str
    after: str = ""


class _NotInOrder(Exception):
    pass


def _rest(whole: _Range, keys: list[str]) -> list[_Range]:
    """What a page has left of a range, by the place at which a key first differs from the page's last.

    Each higher digit there gets a range of its own, since that is where the next keys lie if these count up.
    """
    last = keys[-1]
    n_shared = sum(1 for _ in itertools.takewhile(bool, map(operator.eq, keys[0], last)))
    end = max(min(n_shared + 1, len(last)), len(whole.prefix))
    found = [_Range(last[:end], last)]
    for place in range(len(whole.prefix), end):
        digits = [digit for digit in string.digits if last[place] in string.digits and digit > last[place]]
        found += [_Range(last[:place] + digit) for digit in digits]
        found.append(_Range(last[:place], last[:place] + max([last[place], *digits]) + _HIGHEST))
    return found


def _in_ranges(fs: Any, bucket: str, prefix: str) -> dict[str, dict[str, Any]]:
    def page(wanted: _Range) -> tuple[list[dict[str, Any]], list[_Range]]:
        options = {"StartAfter": wanted.after, **fs.req_kw} if wanted.after else fs.req_kw
        answer = fs.call_s3("list_objects_v2", Bucket=bucket, Prefix=wanted.prefix, MaxKeys=_PAGE, **options)
        entries = answer.get("Contents", [])
        keys, has_more = [entry["Key"] for entry in entries], answer.get("IsTruncated")
        if keys != sorted(keys) or (has_more and not keys) or (keys and keys[0] <= wanted.after):
            raise _NotInOrder
        return entries, _rest(wanted, keys) if has_more else []

    found: dict[str, dict[str, Any]] = {}
    ranges = [_Range(prefix)]
    with ThreadPoolExecutor(_THREADS) as pool:
        while ranges:
            pages = list(pool.map(page, ranges))
            found |= {f"{bucket}/{own['Key']}": own | {"size": own["Size"]} for entries, _ in pages for own in entries}
            ranges = [own for _, rest in pages for own in rest]
    return dict(sorted(found.items()))


def _lists_in_order(fs: Any, bucket: str) -> bool:
    """Only Amazon's ordinary buckets are known to. SeaweedFS, for one, leaves keys out if it starts within a folder."""
    if not hasattr(fs, "call_s3") or fs.version_aware or bucket.endswith("--x-s3"):
        return False
    return (urlsplit(fs.s3.meta.endpoint_url).hostname or "").endswith(".amazonaws.com")


def objects_below(fs: fsspec.AbstractFileSystem, folder: str) -> dict[str, Any]:
    """What a listing says of each, by its path."""
    bucket, _, key = folder.partition("/")
    if _lists_in_order(fs, bucket):
        with suppress(_NotInOrder, FileNotFoundError):
            return _in_ranges(fs, bucket, f"{key}/".lstrip("/"))
    return fs.find(folder, detail=True)

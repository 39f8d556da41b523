import bisect
from unittest import mock

import pytest

from distsom._data import listing


class Bucket:
    """What Amazon's S3 is documented to answer when it is asked for a page of keys."""

    version_aware, req_kw = False, {}
    s3 = mock.Mock(**{"meta.endpoint_url": "https://s3.eu-west-1.amazonaws.com"})

    def __init__(self, keys):
        self.keys, self.n_requests, self.n_sent = sorted(keys), 0, 0

    def call_s3(self, method, Bucket, Prefix, MaxKeys, StartAfter=""):
        self.n_requests += 1
        keys = [key for key in self.keys[bisect.bisect(self.keys, StartAfter) :] if key.startswith(Prefix)]
        self.n_sent += len(keys[:MaxKeys])
        return {"Contents": [{"Key": key, "Size": 1} for key in keys[:MaxKeys]], "IsTruncated": len(keys) > MaxKeys}


@pytest.mark.parametrize("seed", range(30))
def test_every_key_is_listed_whatever_the_names(seed, rng):
    names = {"".join(rng.choice(list("0159/.aé"), rng.integers(1, 7))) for _ in range(20 * seed)}
    with mock.patch.object(listing, "_PAGE", 1 + seed % 5):
        found = listing.objects_below(Bucket(["a", "a0", "b/1", *(f"a/{name}" for name in names)]), "bucket/a")
    assert list(found) == sorted(f"bucket/a/{name}" for name in names)


@pytest.mark.parametrize("pattern", ["a/part-{:08}.parquet", "a/features/c/{}/0"])
def test_counted_names_take_few_rounds(pattern):
    bucket = Bucket(map(pattern.format, range(6000)))
    with (
        mock.patch.object(listing, "_PAGE", 10),
        mock.patch.object(listing.ThreadPoolExecutor, "map", side_effect=map) as rounds,
    ):
        assert len(listing.objects_below(bucket, "bucket/a")) == 6000
    assert rounds.call_count <= 10 and bucket.n_requests < 4 * 600 and bucket.n_sent == 6000

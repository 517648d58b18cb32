from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from idpad.storage import s3_listing
from idpad.storage.s3_listing import Listing
from idpad.storage.store import StoreError, open_store


class Pages:
    """ListObjectsV2 as S3 documents it: a folder counts as one key of a page, and a page may be short or empty."""

    def __init__(self, keys, size, empty_first=False):
        self.keys, self.size, self.empty_first, self.prefixes = sorted(keys), size, empty_first, []

    def __call__(self, Prefix, Delimiter=None, ContinuationToken=None):
        self.prefixes.append(Prefix)
        found = {}
        for key in (key for key in self.keys if key.startswith(Prefix)):
            end = key.find(Delimiter, len(Prefix)) + 1 if Delimiter else 0
            found[key[: end or None]] = bool(end)
        start = int(ContinuationToken or 0)
        stop = start + (0 if self.empty_first and not ContinuationToken else self.size)
        page = list(found.items())[start:stop]
        about = {"ETag": "tag", "Size": 1, "LastModified": "2027-01-01T00:00:00.000Z"}
        answer = {
            "Contents": [{"Key": name} | about for name, is_folder in page if not is_folder],
            "CommonPrefixes": [{"Prefix": name} for name, is_folder in page if is_folder],
            "IsTruncated": stop < len(found),
            "NextContinuationToken": stop < len(found) and str(stop),
        }
        return {name: value for name, value in answer.items() if value}


@given(
    st.sets(st.text("a/-é", min_size=1, max_size=5), max_size=60), st.integers(1, 5), st.booleans(), st.integers(0, 4)
)
def test_every_key_is_listed_once_and_in_order(keys, size, empty_first, most_folders):
    pages = Pages([*(f"in/{key}" for key in keys), "in/", "inbox/a"], size, empty_first)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(s3_listing, "MAX_FOLDERS", most_folders)
        listed = [file.key for file in Listing(pages, "in/").files("", 3)]
    assert listed == sorted((key for key in keys if not key.endswith("/")), key=str.encode)


@pytest.mark.parametrize(
    ("key", "prefixes"),
    [
        ("{number}", [""] * 3),
        ("{number}/card.jpg", [""] * 3),
        ("{day}/{number}", ["", "", "0/", "1/", "2/"]),
    ],
)
def test_only_large_folders_get_requests_of_their_own(key, prefixes):
    pages = Pages([key.format(number=number, day=number % 3) for number in range(300)], 100)
    assert len(Listing(pages, "").files("", 4)) == 300
    assert sorted(pages.prefixes) == prefixes


def test_a_folder_that_cannot_be_listed_fails_the_listing():
    pages = Pages(["a/1", "b/1", "c/1"], 2)

    def request(**arguments):
        if arguments["Prefix"] == "b/":
            raise StoreError("down")
        return pages(**arguments)

    with pytest.raises(StoreError):
        Listing(request, "").files("", 4)


def test_a_server_divides_its_listing_as_expected(bucket, monkeypatch):
    keys = ["a-b", "a/1", "a/2", "a/b/1", "a/b/2", "a/b/3", "b c+ü%41&<>/1", "b c+ü%41&<>/2 +", "b c+ü%41&<>/3", "z"]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda key: bucket.put(f"in/{key}", b""), [*keys, "a/", "empty/"]))
    store = open_store(f"{bucket.url}/in")
    monkeypatch.setattr(store._client, "list_objects_v2", partial(store._client.list_objects_v2, MaxKeys=2))
    objects = bucket.client.list_objects_v2(Bucket=bucket.name)["Contents"]
    expected = {each["Key"]: (each["ETag"], each["Size"], each["LastModified"].timestamp(), "") for each in objects}
    assert list(store.entries()) == [(key, *expected[f"in/{key}"]) for key in keys]

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from idpad.dataset import catalog, similarity
from idpad.dataset.image_rows import ROW_COLUMNS, no_rows
from idpad.files import sha256


def rows_of(bits):
    signatures = [np.packbits(row).tobytes().hex() for row in bits]
    images = [sha256(signature.encode()) for signature in signatures]
    return pd.DataFrame(dict.fromkeys(ROW_COLUMNS, 0) | {"signature": signatures}, images)


def test_updated_near_duplicates_are_those_of_a_full_search_in_crowded_clusters_too():
    rng = np.random.default_rng(0)
    designs, rows = rng.random((40, 576)) < 0.5, no_rows()
    for added, removed in [(200, 0), (3, 0), (0, 5), (20, 20)]:
        # The first design has many more images than NEIGHBOURS, so each change there changes other images' pairs.
        new = rows_of(
            designs[rng.integers(40, size=added) * rng.integers(2, size=added)] ^ (rng.random((added, 576)) < 0.01)
        )
        rows = rows.replaced([*rng.permutation(rows.table.index)[:removed], *new.index], new)
        expected = similarity.near_duplicate_pairs(rows.table["signature"].tolist())
        assert rows.near_duplicates.positions.tolist() == expected.tolist()
    assert len(rows.table) == 198


def test_only_the_buckets_of_a_new_image_are_searched(monkeypatch):
    bits = np.random.default_rng(0).random((300, 576)) < 0.5
    rows, searched, search = no_rows().replaced([], rows_of(bits[1:])), [], similarity._search
    monkeypatch.setattr(similarity, "_search", lambda *given: searched.append(len(given[1])) or search(*given))
    rows.replaced([], rows_of(bits[:1]))
    assert searched == [1] * similarity.BANDS


@settings(max_examples=40)
@given(st.lists(st.tuples(st.none() | st.text(',"\r\n\t a\\é\0', max_size=3), st.booleans(), st.integers(-9, 2**40))))
def test_a_version_is_the_digest_of_the_csv_that_pandas_writes(rows):
    table = pd.DataFrame(rows, columns=["text", "flag", "size"]).astype({"text": "str", "flag": bool, "size": "int64"})
    table.index = pd.Index([f"image {number}" for number in range(len(rows))], name="image", dtype="str")
    for each in (table, table[["text"]], table.assign(share=1 / 3), pd.concat([table] * 2)):
        assert catalog.version_of(each) == sha256(each.to_csv(lineterminator="\n").encode())[:12]


def test_a_version_covers_every_row_of_a_long_table():
    table = pd.DataFrame({"size": range(2 * catalog._ROWS_AT_ONCE + 1)})
    assert catalog.version_of(table) == sha256(table.to_csv(lineterminator="\n").encode())[:12]

"""Near-duplicates: one capture saved twice, resized, or the next frame of a still scene.

Different people's cards of one design are not near-duplicates, so the signature is fine enough to see
the portrait and the fields: the signs of 576 low and middle frequencies, where a usual hash keeps 64.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ..vocabulary import Image

SIDE = 24
WORDS = SIDE * SIDE // 64
MAX_DISTANCE = 24
# Two signatures at MAX_DISTANCE agree on a given band with probability 0.35, so on none with 1e-12.
BANDS, BAND_BITS = 64, 24
# Sorting on further bits puts the most alike next to each other in a crowded bucket.
SORT_BITS = 62
# Within a band's bucket each signature meets this many others, which keeps the search linear.
NEIGHBOURS = 16
_BIT_VALUES = np.array([[128 >> bit] for bit in range(8)], np.uint8)


def signature_of(image: Image) -> str:
    grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (96, 96), interpolation=cv2.INTER_AREA)
    return np.packbits(cv2.dct(grey.astype(np.float32))[:SIDE, :SIDE] > 0).tobytes().hex()


class Pairs(NamedTuple):
    positions: NDArray[np.int64]
    """(i, j) with i < j, in order, shape (pairs, 2)."""
    bands: NDArray[np.uint64]
    """For each pair, a bit for each band that found it."""


NO_PAIRS = Pairs(np.empty((0, 2), np.int64), np.empty(0, np.uint64))


def near_duplicate_pairs(signatures: Sequence[str]) -> NDArray[np.int64]:
    """Positions (i, j) with i < j, shape (pairs, 2).

    A cluster of more than NEIGHBOURS near-duplicates is returned connected, though not with every pair.
    """
    packed = as_bytes(signatures)
    return update_pairs(packed, NO_PAIRS, packed).positions


def as_bytes(signatures: Sequence[str]) -> NDArray[np.uint8]:
    """Shape (signatures, 72)."""
    return np.frombuffer(bytes.fromhex("".join(signatures)), np.uint8).reshape(len(signatures), WORDS * 8)


def update_pairs(signatures: NDArray[np.uint8], earlier: Pairs, changed: NDArray[np.uint8]) -> Pairs:
    """The pairs that a search of all `signatures` finds. Only the buckets of the `changed` ones are searched.

    `earlier` are the pairs from before the `changed` signatures were added or removed, at today's positions.
    """
    count, words = len(signatures), signatures.view(np.uint64)
    columns, changed_columns = np.ascontiguousarray(signatures.T), np.ascontiguousarray(changed.T)
    codes, bands = earlier.positions @ [count, 1], earlier.bands.copy()
    is_touched = np.zeros(1 << BAND_BITS, bool)
    rng = np.random.default_rng(0)
    for band in np.uint64(1) << np.arange(BANDS, dtype=np.uint64):
        bits = rng.choice(WORDS * 64, SORT_BITS, replace=False)
        touched = _number_of(changed_columns, bits[:BAND_BITS])
        is_touched[touched] = True
        searched = is_touched[_number_of(columns, bits[:BAND_BITS])]
        is_touched[touched] = False
        bands[searched[codes // max(count, 1)]] &= ~band
        members = np.flatnonzero(searched)
        found = _search(words, members, _number_of(columns if searched.all() else columns.take(members, axis=1), bits))
        merged = np.union1d(codes, found)
        bands, before = np.zeros(len(merged), np.uint64), bands
        bands[np.searchsorted(merged, codes)] = before
        bands[np.searchsorted(codes := merged, found)] |= band
    return Pairs(np.column_stack(np.divmod(codes[bands != 0], max(count, 1))), bands[bands != 0])


def _number_of(columns: NDArray[np.uint8], bits: NDArray[np.int64]) -> NDArray[np.int64]:
    """These bits of each signature, the first as the highest. `columns` has shape (72, signatures)."""
    flags = (columns[bits // 8] & _BIT_VALUES[bits % 8] != 0).view(np.uint8)
    number = np.zeros(columns.shape[1], np.int64)
    for start in range(0, len(bits), 8):  # Arithmetic on single bytes is several times faster.
        eight = flags[start : start + 8]
        number <<= len(eight)
        number |= (eight * _BIT_VALUES[-len(eight) :]).sum(axis=0, dtype=np.uint8)
    return number


def _search(words: NDArray[np.uint64], members: NDArray[np.intp], keys: NDArray[np.int64]) -> NDArray[np.int64]:
    """The near pairs among the `members` that share a bucket, each as i * len(words) + j."""
    order = np.argsort(keys, kind="stable")
    members, bucket = members[order], keys[order] >> (SORT_BITS - BAND_BITS)
    found = [np.empty(0, np.int64)]
    for step in range(1, NEIGHBOURS + 1):
        together = np.flatnonzero(bucket[step:] == bucket[:-step])
        if not len(together):
            break
        first, second = np.sort([members[together], members[together + step]], axis=0)
        near = np.bitwise_count(words[first] ^ words[second]).sum(axis=1) <= MAX_DISTANCE
        found.append(first[near] * len(words) + second[near])
    return np.concatenate(found)

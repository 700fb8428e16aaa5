"""Free text as hashed n-grams: each word and each three letters in a row set a bit. Model files depend on these."""

import re
import zlib
from array import array
from collections import Counter
from functools import lru_cache, partial

import numpy as np

from bitfinch.inputs import cells
from bitfinch.kernels.arrays import Array

WORD_BITS = 3  # so that a short word counts beside a long one's many n-grams
SPELLED_WORDS, MOST_WORDS, MOST_LETTERS = 12, 400, 40  # in long text, n-grams would set nearly every bit
LEAST_BUCKETS, MOST_BUCKETS, BUCKETS_PER_GRAM = 512, 4096, 32
_WORD = re.compile(r"[^\W\d_]+|\d+")


def _packed(grams: list[str]) -> bytes:
    """A uint16 for each. As bytes, a text's hashes are joined without any loop in Python."""
    # The multiplication mixes: a checksum alone is linear, so words that collide once would collide in every copy.
    return array(
        "H", [zlib.crc32(gram.encode(errors="replace")) * 0x9E3779B1 >> 16 & 0xFFFF for gram in grams]
    ).tobytes()


def _word_hashes(spelled: bool, word: str) -> bytes:
    if word.isdecimal():  # a branch or a reference number says little
        return _packed([word, f"#{len(word)}"])
    marked = f" {word[:MOST_LETTERS]} "
    grams = [f"{copy}{marked}" for copy in range(WORD_BITS if spelled else 1)]
    return _packed(grams + [marked[i : i + 3] for i in range(len(marked) - 2)] if spelled else grams)


_spelled_hashes, _whole_hashes = (lru_cache(1 << 14)(partial(_word_hashes, spelled)) for spelled in (True, False))


def _hashes(text: str | None) -> bytes:
    words = _WORD.findall(text or "")
    first = b"".join(map(_spelled_hashes, words[:SPELLED_WORDS]))
    return (
        first if len(words) <= SPELLED_WORDS else first + b"".join(map(_whole_hashes, words[SPELLED_WORDS:MOST_WORDS]))
    )


def set_flags(values: Array, flags: Array, start: int, buckets: int) -> None:
    """Sets each text's buckets in its row of the contiguous `flags`, from column `start` on."""
    texts = values.tolist()
    distinct = dict.fromkeys(texts)
    known = dict(zip(distinct, map(_hashes, map(cells.word, distinct)), strict=True))
    rows = list(map(known.__getitem__, texts))
    hashes, counts = np.frombuffer(b"".join(rows), np.uint16), np.fromiter(map(len, rows), np.intp, len(rows)) // 2
    places = np.arange(start, flags.size, flags.shape[1]).repeat(counts)
    places += hashes % np.uint32(buckets)
    flags.ravel()[places] = 1


def bucket_count(seen: Counter[str | None], common: tuple[str, ...]) -> int:
    """0 for a column of categories, whose `common` values say all, and for one of identifiers."""
    texts = [text for text in seen if text is not None]
    rows, sample = sum(seen[text] for text in texts), texts[:: 1 + len(texts) // 2000]
    phrases = len(texts) > 8 and sum(" " in text for text in sample) > len(sample) / 2
    if len(texts) < 3 or (not phrases and sum(seen[text] for text in common) > 0.9 * rows):
        return 0
    # Words must recur, but not in all rows as a prefix does, nor by chance as the letters of a code do.
    words = [set(re.findall(r"\b[^\W\d_]{3,}|[^\W\d_]{5,}", text)) for text in sample]
    counts = Counter[str]()
    for text, own in zip(sample, words, strict=True):
        counts.update(dict.fromkeys(own, seen[text]))
    total = sum(seen[text] for text in sample)
    telling = sum(
        seen[text] for text, own in zip(sample, words, strict=True) if any(1 < counts[w] < total for w in own)
    )
    if telling < total / 4 and not (phrases and sum(map(len, words)) > 1.5 * len(words)):
        return 0
    grams = sum(len(_hashes(text)) // 2 for text in sample) / len(sample)
    return min(max(int(grams * BUCKETS_PER_GRAM) // 64 * 64, LEAST_BUCKETS), MOST_BUCKETS)

"""How much a command may hold in memory. `predict` and `eval` hold only a part of a file at a time."""

from bitfinch import BitfinchError
from bitfinch.kernels.native import memory_bytes

MAX_ROWS, MAX_BYTES = 20_000_000, 4 << 30
MAX_EXPANSION, FREELY_EXPANDED_BYTES = 500, 64 << 20  # gzip reaches 1,000 on a line that only repeats
PART_VALUES = 1 << 20


def most_bytes() -> int:
    return min(MAX_BYTES, memory_bytes() // 2)


def check_size(rows: int, size: int, packed_size: int = 0) -> None:
    """`size` is that of the text or the arrays, and `packed_size` what they took on disk."""
    if rows > MAX_ROWS:
        raise BitfinchError(f"it has over {MAX_ROWS:,} rows, the most that is read at once; use a part of it")
    if size > most_bytes():
        raise BitfinchError(
            f"it holds over {most_bytes() >> 20:,} MiB, the most that is read at once on this machine; use a part of it"
        )
    if packed_size and size > max(FREELY_EXPANDED_BYTES, MAX_EXPANSION * packed_size):
        raise BitfinchError(f"it expands over {MAX_EXPANSION} times; if that is right, unpack it first")

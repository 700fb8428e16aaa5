"""A fitted codec: images to bytes and back."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bitfinch.codec import stored
from bitfinch.codec.codes import USUAL_SWEEPS
from bitfinch.codec.images import listed, pixels
from bitfinch.codec.stored import HEADER, MAGIC
from bitfinch.codec.tiling import Fragments, Size, checked_size
from bitfinch.errors import BitfinchError, whole_number
from bitfinch.files import FilePath, write_atomically
from bitfinch.kernels.arrays import Array
from bitfinch.kernels.machines import Decoder
from bitfinch.kernels.native import BadValueError, thread_count
from bitfinch.model import container

if TYPE_CHECKING:
    from bitfinch.codec.fitting import CodecProgress
    from bitfinch.codec.quality import Quality

MOST_SWEEPS = 100_000


class _Frame(NamedTuple):
    """What all images of one size have in common."""

    size: Size
    budget: int
    groups: Array
    background: Array | None  # as fragments
    decoders: list[Decoder]  # the one that gives pixels first


def _packed(pieces: Iterable[Array]) -> bytes:
    whole, left = [], np.zeros(0, np.uint8)
    for piece in pieces:
        bits = np.concatenate([left, piece])
        end = len(bits) - len(bits) % 8
        whole.append(np.packbits(bits[:end], bitorder="little").tobytes())
        left = bits[end:]
    return b"".join([*whole, np.packbits(left, bitorder="little").tobytes()])


class Codec:
    """Make one with `fit` or `load`. It never changes, so threads may share it."""

    def __init__(self, parts: stored.Parts, threads: int) -> None:
        self._parts, self._tiling, self.threads = parts, parts.tiling, threads
        self.method, self.shape, self.ratio = parts.method, parts.shape, parts.tiling.ratio
        self.fragment, self.shared = parts.tiling.fragment, parts.coder.machines[0].groups == 1
        self._fitted = self._latest = self._new_frame(parts.tiling.size)
        self.bytes_per_image = self._fitted.budget

    @classmethod
    def fit(
        cls,
        images: Any,
        ratio: float = 16,
        seconds: float | None = None,
        *,
        sweeps: int | None = None,
        method: str = "codes",
        fragment: int | None = None,
        shared: bool | None = None,
        stack: Sequence[int] = (),
        seed: int = 0,
        threads: int | None = None,
        progress: "bool | Callable[[CodecProgress], object]" = True,
    ) -> "Codec":
        """Learn to put images like these in 1 / `ratio` of their raw bytes; Ctrl-C returns the codec so far.

        `images` is uint8 (n, height, width, 3) or (n, height, width), a folder, or a list of arrays, paths or Pillow's
        images. Whichever of `seconds` and `sweeps` runs out first ends fitting. None means chosen from the data.
        """
        from bitfinch.codec.fitting import Request, fit

        request = Request(ratio, seconds, sweeps, method, fragment, shared, stack, seed, thread_count(threads))
        return cls(fit(listed(images), request.checked(), progress), request.threads)

    def encode(self, image: Any, *, header: bool = False, sweeps: int = USUAL_SWEEPS) -> bytes:
        """Exactly `bytes_per_image` for an image of the fitted size. Any other, or with `header`, starts with 12 bytes
        that give its size and the codec's identity. More `sweeps` anneal for longer."""
        tiling, array = self._tiling, pixels(image, self._tiling.channels)
        frame, sweeps = self._frame(array.shape[:2]), whole_number("sweeps", sweeps, 0, MOST_SWEEPS)
        fragments = Fragments(tiling.cut(array), frame.background, frame.groups)
        code = _packed(self._parts.coder.bits(fragments, tiling, frame.budget, sweeps)).ljust(frame.budget, b"\0")
        if header or frame is not self._fitted or code.startswith(MAGIC):
            return HEADER.pack(MAGIC, self.identity, *frame.size) + code
        return code

    def decode(self, data: bytes, *, header: bool = False) -> Array:
        """uint8 pixels, the same on every machine. With `header`, bytes that have none are refused."""
        if not isinstance(data, bytes | bytearray | memoryview):
            raise BitfinchError(f"decode takes the bytes that encode gave, not {type(data).__name__}")
        frame, code = self._opened(bytes(data), header)
        try:
            for decoder in frame.decoders[:0:-1]:
                code = np.packbits(decoder(code) >= 128, bitorder="little").tobytes()
            image = self._tiling.join(frame.decoders[0](code), frame.size)
        except BadValueError:
            raise BitfinchError("the image is damaged, or is from another codec: its bits do not add up") from None
        return image if len(self.shape) == 3 else image[..., 0]

    def _opened(self, data: bytes, needs_header: bool) -> tuple[_Frame, bytes]:
        if not data.startswith(MAGIC):
            if needs_header:
                raise BitfinchError("this is not an image that bitfinch compressed, or it lacks its header")
            if len(data) != self.bytes_per_image:
                raise BitfinchError(
                    f"the image has {len(data):,} bytes, but without a header it must have {self.bytes_per_image:,}: "
                    "it is cut short, or is from another codec"
                )
            return self._fitted, data
        if len(data) < HEADER.size:
            raise BitfinchError("the image is cut short within its header")
        _, identity, height, width = HEADER.unpack_from(data)
        if identity != self.identity:
            raise BitfinchError(f"the image is from another codec, {identity.hex()}; this one is {self.identity.hex()}")
        needed = HEADER.size + self._budget(checked_size((height, width)))
        if len(data) != needed:
            raise BitfinchError(
                f"the image has {len(data):,} bytes, but one of {width:,} x {height:,} pixels takes {needed:,}: "
                f"it is {'cut short' if len(data) < needed else 'too long'}, or its header is damaged"
            )
        return self._frame((height, width)), data[HEADER.size :]

    def _budget(self, size: Size) -> int:
        """Part-filled fragments at the edges may need more than the ratio allows."""
        rows, columns = self._tiling.grid(size)
        return max(self._tiling.budget(size), -(-rows * columns * self._parts.coder.machines[-1].least_bits // 8))

    def _frame(self, size: Size) -> _Frame:
        for frame in (self._fitted, self._latest):
            if frame.size == size:
                return frame
        self._latest = frame = self._new_frame(size)
        return frame

    def _new_frame(self, size: Size) -> _Frame:
        tiling, background, (first, *upper) = self._tiling, self._parts.background, self._parts.coder.machines
        groups = tiling.places(size) % first.groups
        if background is not None:  # stretched to this size, in whole numbers so that all machines agree
            lines, columns = (
                np.arange(new, dtype=np.int64) * old // new for new, old in zip(size, tiling.size, strict=True)
            )
            background = tiling.cut(background if size == tiling.size else background[lines[:, None], columns])
        decoders = [Decoder(first, groups, background), *(Decoder(machines, groups) for machines in upper)]
        return _Frame(size, self._budget(size), groups, background, decoders)

    def report(self, images: Any) -> "Quality":
        """MSE, PSNR and SSIM of these images once encoded and decoded."""
        from bitfinch.codec.quality import measure

        originals = (pixels(image, self._tiling.channels) for image in listed(images))
        return measure(originals, self.encode, self.decode)

    @cached_property
    def identity(self) -> bytes:
        """The start of its file's checksum."""
        return container.stated_checksum(self.to_bytes())[:4]

    def to_bytes(self) -> bytes:
        return stored.to_bytes(self._parts)

    def save(self, path: FilePath) -> None:
        write_atomically(path, self.to_bytes())

    @classmethod
    def from_bytes(cls, content: bytes, threads: int | None = None) -> "Codec":
        threads = thread_count(threads)
        with container.making_sense():
            codec = cls(stored.from_bytes(content, threads), threads)
        codec.identity = container.stated_checksum(content)[:4]
        return codec

    @classmethod
    def load(cls, path: FilePath, threads: int | None = None) -> "Codec":
        """`threads` is the most that one call may use; by default, all cores."""
        return container.load(path, cls.from_bytes, thread_count(threads))

    def __reduce__(self) -> tuple[Any, ...]:
        return Codec.from_bytes, (self.to_bytes(), self.threads)

    def __repr__(self) -> str:
        return f"<bitfinch.Codec {' x '.join(map(str, self.shape))} in {self.bytes_per_image:,} bytes>"

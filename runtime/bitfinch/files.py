"""Writing a file so that it is either whole or untouched."""

import os
from contextlib import suppress

from bitfinch.errors import BitfinchError

FilePath = str | os.PathLike[str]


def write_atomically(path: FilePath, content: bytes) -> None:
    target = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(target), f".bitfinch-{os.urandom(6).hex()}.tmp")
    if os.path.exists(target) and not os.path.isfile(target):
        raise BitfinchError(f"cannot write {path}: it is a folder or a device, not a file")
    try:
        with open(temporary, "xb") as file:
            with suppress(OSError):  # a private file stays private; there may be none yet, or no modes (FAT)
                os.chmod(temporary, os.stat(target).st_mode & 0o777)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except OSError as error:
        raise BitfinchError(f"cannot write {path}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            os.unlink(temporary)

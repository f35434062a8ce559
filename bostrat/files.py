"""Users' paths, reads within a limit, and writes that survive a full disk or a power cut."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
lazy import fcntl

from bostrat.errors import BostratError, SpecError, remedy, trying_to


def as_path(path: str | os.PathLike[str]) -> Path:
    """Refuse what cannot name a file, such as `None`, a null character or a name that is too long."""
    try:
        with suppress(FileNotFoundError, NotADirectoryError):  # the write itself explains those
            Path(path).stat()
    except (TypeError, ValueError, OSError) as error:
        cause = getattr(error, "strerror", error)
        raise BostratError(f"{path!r:.300} cannot be the path of a file: {cause}") from None
    return Path(path)


def require_file(path: Path) -> Path:
    """Refuse a file that does not exist, and suggest one of its kind beside it."""
    if not path.exists():
        similar = sorted(other.name for other in path.parent.glob("*") if other.suffix == path.suffix)
        hint = remedy(path.name, similar) if similar else "check the path"
        raise SpecError(f"there is no file {path}; {hint}")
    return path


def read_bytes(path: Path, limit: int) -> bytes:
    """The content of a user's file, which may have at most `limit` bytes."""
    with trying_to(f"read {path}", SpecError):
        try:
            with path.open("rb") as file:
                content = file.read(limit + 1)
        except FileNotFoundError:
            raise SpecError(f"there is no file {path}; check the path") from None
    if len(content) > limit:
        raise SpecError(f"{path} is over the limit of {limit:,} bytes")
    return content


def sync(descriptor: int) -> None:
    """Return once the drive holds what was written to an open file or folder."""
    if sys.platform == "darwin":  # where fsync leaves it in the drive's cache
        with suppress(OSError):  # network disks lack this; a real fault shows again in fsync
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sync_folder(path: Path) -> None:
    """A new file survives a power cut only once its folder is on disk."""
    with suppress(OSError):  # Windows and some network disks cannot sync a folder
        folder = os.open(path, os.O_RDONLY)
        try:
            sync(folder)
        finally:
            os.close(folder)


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """A new file, which takes the place of `path` only if the block ends and all of it is on disk."""
    target = path.resolve()  # so that a link stays a link
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                target.open("r+b").close()  # a rename would get past a read-only file
                shutil.copymode(target, draft)
            yield file
            file.flush()
            sync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(target.parent)

"""A lock that holds between machines on any shared disk, and that a dead holder cannot keep."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, SoftFileLease

LEASE_SECONDS = 20
"""How long another machine's lease must go unrenewed before that machine counts as dead."""

_POLL_SECONDS = 0.005
_NO_FLOCK = {errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP}


@contextmanager
def locked(stem: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold `STEM.lock` by `flock`, and the lease `STEM.lease`. Without `wait`, a live holder is a `Timeout`.

    `flock` answers at once and outlasts a suspended process, but many cluster disks lack it, or keep it
    local to each machine without saying so. A lease needs only that a file is created exclusively.
    """
    with ExitStack() as held:
        flock = FileLock(f"{stem}.lock", fallback_to_soft=False)
        try:
            held.enter_context(flock.acquire(blocking=wait, poll_interval=_POLL_SECONDS))
        except OSError as error:
            if error.errno not in _NO_FLOCK:
                raise
        lease = SoftFileLease(f"{stem}.lease", lease_duration=LEASE_SECONDS)
        # Even without `wait`, it takes this long to tell a dead holder from a live one.
        held.enter_context(lease.acquire(-1 if wait else 1.5 * LEASE_SECONDS, _POLL_SECONDS))
        yield

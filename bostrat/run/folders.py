"""Where a study's trials keep their folders."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bostrat.errors import trying_to
from bostrat.run.worker.folder import TrialFolder
from bostrat.study import Study


@dataclass(frozen=True)
class TrialFolders:
    """The folders of one study's trials, by id. Unless they are `lasting`, they go when the run ends."""

    root: Path
    lasting: bool

    def __getitem__(self, trial_id: int) -> TrialFolder:
        return TrialFolder(self.root / str(trial_id))


def default_folder(record: Path) -> Path:
    """Beside the record."""
    return record.with_suffix(".trials")


@contextmanager
def trial_folders(study: Study, chosen: Path | None) -> Iterator[TrialFolders]:
    """Under the study's start time, so that a record begun again never meets the old one's results."""
    if (parent := chosen or (study.record and default_folder(study.record))) is None:
        with tempfile.TemporaryDirectory(prefix="bostrat-", ignore_cleanup_errors=True) as temporary:
            yield TrialFolders(Path(temporary), lasting=False)
        return
    root = parent / re.sub(r"[^0-9T]", "", study.created.removesuffix("+00:00"))
    with trying_to(f"create {root}", advice="choose another `folder`"):
        root.mkdir(parents=True, exist_ok=True)
    yield TrialFolders(root, lasting=True)

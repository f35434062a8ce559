"""Opening a study for a run, so that a run that is refused changes nothing."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bostrat.errors import logger
from bostrat.record.store import Store
from bostrat.run import provenance
from bostrat.run.evaluator import Evaluator
from bostrat.run.executors import slurm
from bostrat.run.options import Cluster
from bostrat.study import Study


@contextmanager
def open_for_run(
    record: str | os.PathLike[str] | None,
    evaluator: Evaluator,
    open_study: Callable[[], Study],
    keep_results: bool,
    retry_failed: bool,
) -> Iterator[Study]:
    """The study, which no other run can have until the block ends.

    Args:
        record: Its file, if it has one.
        evaluator: What is to evaluate its trials.
        open_study: Creates, resumes or amends it. It is called only if nothing stands in the way.
        keep_results: Whether its results still count if they came from another evaluator.
        retry_failed: Whether to make its failed trials pending again.
    """
    store, changes = Store(record), []
    if isinstance(cluster := evaluator.options.executor, Cluster) and cluster.slurm is not None:
        slurm.check_usable(evaluator.folder or (store.journal.path if store.journal else None))
    with store.running():
        if record is not None and store.holds_study():
            changes = provenance.changes(evaluator, earlier := Study.load(record))
            if not keep_results:
                provenance.require_consent(evaluator, earlier, changes, retry_failed=retry_failed)
        study = open_study()
        if record is not None and (evaluation := provenance.describe(evaluator, study)) != study.evaluation:
            changes += provenance.edits(study, evaluation)
            study.record_evaluation(evaluation, changes)
        for change in changes:
            logger.warning("%s is amended: %s", record, change)
        if retry_failed:
            study.retry_failed()
        yield study

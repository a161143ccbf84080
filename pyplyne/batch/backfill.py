"""One run for each value, in warm processes here or on a cluster."""

import os
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from itertools import islice

from pyplyne import budget
from pyplyne.batch.append_log import migrate_appends
from pyplyne.batch.execution import RunRequest
from pyplyne.batch.overlap import Values, label
from pyplyne.batch.resuming import BackfillProgress
from pyplyne.batch.worker import Reply, RunWorker
from pyplyne.runner.file_uses import FileUse, FileUses
from pyplyne.runner.record import ErrorRecord, RunRecord

MOST_SUBMITTED = 256  # to a cluster, when --jobs doesn't say
Submit = Callable[[RunRequest], Future[Reply]]

# One for each thread that hands out runs, here or in a Dask worker, with the backfill that it last served.
_workers: dict[int, tuple[str, RunWorker]] = {}


def backfill(
    request: RunRequest, runs: Sequence[Values], jobs: int | None, *, chained: bool
) -> Generator[tuple[Values, Reply]]:
    """Gives each reply as it comes. Runs that are `chained` go one at a time, and the first failure ends them."""
    jobs = 1 if chained else min(jobs or (MOST_SUBMITTED if request.scheduler else 1), len(runs))
    # A run that a lost worker had started may hold its lock for a moment longer.
    each = request._replace(scheduler=None, trigger="backfill", wait=request.wait or bool(request.scheduler))
    if jobs > 1 and not request.scheduler:
        budget.refuse_too_many(each.options.memory, jobs)
        each = each._replace(options=each.options._replace(memory=budget.shared(each.options.memory, jobs)))
    progress = BackfillProgress(request, runs)
    migrate_appends(progress.folder, progress.pipeline)
    finished, ok = progress.begin(), True
    each, used = each._replace(observes=jobs > 1 or bool(finished)), FileUses()
    replacers: dict[str, str] = {}
    waiting, started = zip(runs, progress.keys, strict=True), dict[Future[Reply], Values]()
    with _on_cluster(request.scheduler, jobs) if request.scheduler else _here(jobs) as submit:
        while True:
            for values, key in islice(waiting, jobs - len(started)):
                params = {**request.params, **values}
                started[submit(each._replace(params=params, work=key, resumed=key in finished))] = values
            if not started:
                break
            for future in wait(started, return_when=FIRST_COMPLETED).done:
                reply, values = _reply_of(future), started.pop(future)
                race = _race(used, label(values), reply.files) if jobs > 1 else None
                if race := race or _clash(replacers, label(values), reply.replaced):
                    progress.finish()  # none of its values can be trusted, so it isn't resumed
                    yield values, reply._replace(record=RunRecord("failed", 1, [*reply.record.errors, race]))
                    return
                yield values, reply
                if _may_feed_later_values(reply):
                    finished.clear()
                ok &= reply.record.ok
                if chained and not ok:
                    return
                if chained and reply.record.status == "ok" and not reply.record.is_up_to_date:
                    finished.clear()  # the later ones may have read what this one has just rewritten
    if ok:
        progress.finish()


def _may_feed_later_values(reply: Reply) -> bool:
    """Whether it wrote in a folder in which it also read, one of them through Python. They run the same code."""
    if reply.record.status != "ok" or reply.record.is_up_to_date:
        return False
    reads, writes = (
        {(os.path.dirname(use.path), use.is_observed) for use in reply.files if use.writes is kind}
        for kind in (False, True)
    )
    return any((folder, True) in reads or (seen and (folder, False) in reads) for folder, seen in writes)


def _clash(replacers: dict[str, str], value: str, replaced: Sequence[str]) -> ErrorRecord | None:
    for path in replaced:
        if (first := replacers.setdefault(path, value)) != value:
            message = f"{first} and {value} have both written {os.path.relpath(path)}"
            return ErrorRecord.unlocated(message, "UsageError", "put the parameter in the path")
    return None


def _race(used: FileUses, value: str, files: Sequence[FileUse]) -> ErrorRecord | None:
    """Whether values that may run at once have turned out to share a file through Python's own reads and writes."""
    for use in (use._replace(owner=value) for use in files):
        for write, read in used.links(use):
            if write.is_observed or read.is_observed:
                path = os.path.relpath(max(write.path, read.path, key=len))
                message = f"{read.owner} reads {path}, which {write.owner} writes, so they can't run at once"
                hint = "run the backfill again with --jobs 1; if it appends, delete those rows and add --force"
                return ErrorRecord.unlocated(message, "UsageError", hint)
        used.add(use)
    return None


def _reply_of(future: Future[Reply]) -> Reply:
    try:
        return future.result()
    except Exception as error:  # such as a cluster that has gone
        return Reply(RunRecord.killed(f"the run was lost: {type(error).__name__}: {error}"))


def _run(request: RunRequest, directory: str, owner: str, polars_threads: int | None = None) -> Reply:
    """Never in the calling process: a run owns the working directory, the signals and standard output."""
    thread = threading.get_ident()
    last_owner, worker = _workers.get(thread) or (owner, RunWorker(polars_threads))
    if last_owner != owner:  # what it has imported may have been updated since
        worker.close()
    _workers[thread] = owner, worker
    return worker.run(request, directory)


def _retire(owner: str) -> None:
    workers = [worker for other, worker in list(_workers.values()) if other == owner]
    for worker in workers:
        worker.dismiss()
    for worker in workers:
        worker.close()


@contextmanager
def _here(jobs: int) -> Iterator[Submit]:
    threads = max(1, (os.cpu_count() or 1) // jobs) if jobs > 1 else None
    owner = os.urandom(8).hex()
    with ThreadPoolExecutor(jobs) as pool:
        try:
            yield lambda request: pool.submit(_run, request, os.getcwd(), owner, threads)
        finally:
            _retire(owner)


@contextmanager
def _on_cluster(address: str, jobs: int) -> Iterator[Submit]:
    from pyplyne.runner.cluster import connected

    owner = os.urandom(8).hex()
    with connected(address, jobs) as client:
        pool: Executor = client.get_executor(pure=False)
        try:
            yield lambda request: pool.submit(_run, request, os.getcwd(), owner)
        finally:
            with suppress(Exception):  # the cluster may have gone
                pool.shutdown(wait=False)
                client.run(_retire, owner, on_error="ignore")

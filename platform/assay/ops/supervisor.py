"""Keeps work moving: restarts a broken cluster, revives work, sends messages and prunes."""

import logging
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread
from typing import Self

from django.db import connection

from assay.ops.cluster import ClusterProcess
from evals.gate.emergency import end_lapsed_requests
from evals.gate.retests import start_missed_retests
from evals.notifications import send_due
from evals.runs.leases import own_name, report_alive, sign_off
from evals.runs.queue import revive_runs
from feedback.retention import prune_all
from workspaces.jobs.queue import revive_jobs

logger = logging.getLogger(__name__)
TICK_SECONDS = 1
PRUNE_SECONDS = 3600
GATE_SECONDS = 600


class Supervisor:
    def __enter__(self) -> Self:
        self._stopping = Event()
        self._cluster = ClusterProcess()
        self._name = own_name()
        self._watcher = Thread(target=self._repeat, args=[self._watch])
        self._watcher.start()
        # Apart from the watcher, since a slow webhook must not delay a revival.
        Thread(target=self._repeat, args=[send_due], daemon=True).start()
        Thread(target=self._repeat, args=[prune_all, PRUNE_SECONDS], daemon=True).start()
        for duty in (start_missed_retests, end_lapsed_requests):
            Thread(target=self._repeat, args=[duty, GATE_SECONDS], daemon=True).start()
        return self

    def wait(self) -> None:
        self._stopping.wait()

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._watcher.join()
        self._cluster.kill()
        sign_off(self._name)
        revive_runs(blame_cases=False)  # Hands this worker's runs back to the queue.

    def _watch(self) -> None:
        if not self._cluster.is_whole():
            logger.warning("A process of the worker ended, so the worker is being restarted.")
            self._cluster.kill()
            self._cluster = ClusterProcess()
        report_alive(self._name)
        revive_runs()
        revive_jobs()

    def _repeat(self, duty: Callable[[], object], seconds: float = TICK_SECONDS) -> None:
        while not self._stopping.is_set():
            try:
                duty()
            except Exception:  # Such as the database being restarted.
                logger.exception("The supervisor met a fault, and will try again.")
                connection.close()
            self._stopping.wait(seconds)
        connection.close()


@contextmanager
def until_signalled() -> Iterator[None]:
    """Ends the block quietly on Ctrl-C or SIGTERM."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield

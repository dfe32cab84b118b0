import asyncio
import threading

import pytest
from django.db import connection

from assay.client import AssayClient, AsyncAssayClient
from assay.client.exchange import Resource
from tests.support.api import Api, do_queued_work


class Awaiting:
    """Makes the asynchronous client read like the blocking one. Each call has its own loop."""

    def __init__(self, target):
        self._target = target

    def __getattr__(self, name):
        found = getattr(self._target, name)
        if isinstance(found, Resource):
            return Awaiting(found)
        return lambda *arguments, **named: asyncio.run(self._finish(found(*arguments, **named)))

    async def _finish(self, started):
        if hasattr(started, "__aiter__"):
            return [event async for event in started]
        return await started if asyncio.iscoroutine(started) else started


@pytest.fixture
def server(live_server, cast, monkeypatch):
    """A live server, and a thread that does its queued work, named by the environment."""
    done = threading.Event()

    def work():
        while not done.wait(0.02):
            do_queued_work()
        connection.close()

    monkeypatch.setenv("ASSAY_URL", live_server.url)
    monkeypatch.setenv("ASSAY_TOKEN", Api(cast.olga).secret)
    worker = threading.Thread(target=work)
    worker.start()
    yield live_server
    done.set()
    worker.join()


@pytest.fixture(params=["blocking", "async"])
def client(request, server):
    client = AssayClient() if request.param == "blocking" else Awaiting(AsyncAssayClient())
    yield client
    client.close()

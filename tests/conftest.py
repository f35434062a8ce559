import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, settings

from bostrat.study.client import EngineClient

settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


@pytest.fixture
def slow_ask(monkeypatch):
    """Starts a study's ask and holds it inside the engine. Gives a function that lets it finish."""
    started, released = threading.Event(), threading.Event()

    def held(engine, n, context, propose=EngineClient.propose):
        started.set()
        assert released.wait(60)
        return propose(engine, n, context)

    def start(study):
        monkeypatch.setattr(EngineClient, "propose", held)
        asking = pool.submit(study.ask)
        assert started.wait(60)
        return lambda: released.set() or asking.result()

    with ThreadPoolExecutor() as pool:
        yield start
        released.set()

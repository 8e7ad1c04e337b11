import itertools
import os

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("live_bench")
from live_bench import live_bench  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

_domains = itertools.count(os.getpid())


@pytest.fixture(autouse=True)
def private_surroundings(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    monkeypatch.setenv("ROS_DOMAIN_ID", str(1 + next(_domains) % 100))


@pytest.fixture
def bench(tmp_path):
    with live_bench(tmp_path) as live:
        yield live

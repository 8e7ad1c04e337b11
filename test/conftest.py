import os

import pytest
from hypothesis import settings

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_WAIT_POLICY="PASSIVE")  # idle threads spin, on cores that tests need
pytest.register_assert_rewrite("live_bench")
from flywheel_tools.offline.paper_suite import _HARSHEST, paper_suite  # noqa: E402
from live_bench import live_bench  # noqa: E402
from support import private_surroundings  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# These files take minutes, so the workers start on them and fill the gaps with the rest.
_SLOWEST = ("live_bench", "live_sim", "commission", "own_bags", "evaluate", "training", "policy", "live_health")


def pytest_collection_modifyitems(items):
    rank = {f"test_{name}": index for index, name in enumerate(_SLOWEST)}
    items.sort(key=lambda item: rank.get(item.path.stem, len(rank)))


@pytest.fixture(autouse=True)
def surroundings(tmp_path):
    with private_surroundings(tmp_path):
        yield


@pytest.fixture
def small_suite(monkeypatch):
    """One car, and the harshest cases of each kind, for commands that run the paper suite dozens of times."""

    def harshest(*arguments):
        return [case for case in paper_suite(*arguments) if case.name.startswith((*_HARSHEST, "cruise"))]

    for module in ("offline.paper_suite", "evaluation.hard_cases", "tuning.baseline_gains"):
        monkeypatch.setattr(f"flywheel_tools.{module}.CARS", ("car1",))
    monkeypatch.setattr("flywheel_tools.offline.paper_suite.paper_suite", harshest)


@pytest.fixture
def bench(tmp_path):
    with live_bench(tmp_path) as live:
        yield live

import gc
import os

import pytest
from hypothesis import settings

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_WAIT_POLICY="PASSIVE")  # idle threads spin, on cores that tests need
pytest.register_assert_rewrite("live_bench")
from flywheel_tools.offline.paper_suite import _HARSHEST, paper_suite  # noqa: E402
from live_bench import live_bench  # noqa: E402
from support import private_surroundings  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# The workers start on these files, which take longest, and fill the gaps with the rest. Files that mostly wait for a
# live graph take turns with those that compute. The coupled rigs come first, so that only one worker designs them.
_FIRST = (
    "coupled_rigs", "live_sim", "evaluate", "commission", "training", "live_bench", "policy", "own_bags",
    "real_machines", "live_health", "promises", "api_surface", "zone_verdict", "monitor",
)  # fmt: skip


def pytest_collection_modifyitems(items):
    rank = {f"test_{name}": index for index, name in enumerate(_FIRST)}
    items.sort(key=lambda item: rank.get(item.path.stem, len(rank)))


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What the tests import stays to the end, so the garbage collector need not search it again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(50_000)
        gc.enable()


@pytest.fixture(autouse=True)
def surroundings(tmp_path):
    with private_surroundings(tmp_path):
        yield


@pytest.fixture
def small_suite(monkeypatch):
    """One car, and the harshest cases of each kind, for commands that run the paper suite dozens of times."""

    def harshest(*arguments):
        return [case for case in paper_suite(*arguments) if case.name.startswith((*_HARSHEST, "cruise"))]

    def for_tuning(cases):
        """Each is simulated 30 times for every controller. These two decide the gains."""
        return [case for case in cases if case.name.startswith(("70 mm bump at 20", "braking at 5"))]

    for module in ("offline.paper_suite", "evaluation.hard_cases", "tuning.baseline_gains"):
        monkeypatch.setattr(f"flywheel_tools.{module}.CARS", ("car1",))
    monkeypatch.setattr("flywheel_tools.offline.paper_suite.paper_suite", harshest)
    monkeypatch.setattr("flywheel_tools.tuning.baseline_gains.harshest", for_tuning)


@pytest.fixture
def bench(tmp_path):
    with live_bench(tmp_path) as live:
        yield live

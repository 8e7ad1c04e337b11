"""The precompiled library gives what Numba gives, and is not used for a call that it was not built for."""

import numpy as np
import pytest

from flywheel_control.compiled import Compiled
from flywheel_control.core.mailbox import Mailbox, put_imu
from flywheel_control.core.supervisor import is_down
from flywheel_control.files.config import InputError
from flywheel_control.imu.ingestion import ImuIngestion
from flywheel_control.inference.mode_features import FeatureStream
from flywheel_control.runtime import library, library_build
from flywheel_control.runtime.processes import in_a_child
from recordings import SAMPLES, STAMPS_NS


@pytest.fixture(autouse=True)
def without_a_library(monkeypatch):
    assert library_build.build_library() is None
    monkeypatch.setattr(Compiled, "find_precompiled", None)


def features():
    readings = [(int(at), tuple(row[:3]), tuple(row[3:])) for at, row in zip(STAMPS_NS, SAMPLES, strict=True)]
    stamps_ns, samples, _ = ImuIngestion("forward,left,up").add(readings)
    return FeatureStream().add(stamps_ns, samples, np.full(len(samples), 5.5)).values


def test_it_gives_numbas_results_without_calling_it(monkeypatch):
    expected = features()
    library.use_library()
    monkeypatch.setattr(Compiled, "target", None)
    assert len(expected) > 100 and features() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("sample", [np.arange(6.0), np.arange(6), np.arange(6, dtype="f4"), np.arange(0, 6, 0.5)[::2]])
def test_an_argument_of_another_type_or_layout_is_never_misread(sample):
    library.use_library()
    put_imu(mailbox := Mailbox(), sample, 7, 0.5, 0)
    assert mailbox.imu["sample"][0].tolist() == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("contents", [None, b"not a library"])
def test_numba_serves_where_the_library_is_missing_or_damaged(tmp_path, monkeypatch, contents):
    monkeypatch.setattr(library, "library_path", lambda: tmp_path / "library.so")
    if contents:
        library.library_path().write_bytes(contents)
    library.use_library()
    assert is_down(0) and not is_down(2)


def test_a_cache_that_cannot_be_written_is_reported(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(library_build, "library_path", lambda: tmp_path / "file" / "library.so")
    assert "precompiling failed" in library_build.build_library()


def test_a_child_hands_back_its_result_or_its_refusal():
    def refuse():
        raise InputError("no such rig")

    assert in_a_child(lambda: [1, 2]) == [1, 2]
    with pytest.raises(InputError, match="no such rig"):
        in_a_child(refuse)

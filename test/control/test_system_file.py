"""Controllers as files, the way NumPy and MATLAB users save them."""

import numpy as np
import pytest
import scipy
from hypothesis import given, settings
from hypothesis import strategies as st

from flywheel_control.files.config import InputError
from flywheel_control.machine.system_file import read_system, system_from_arrays, write_system

RNG = np.random.default_rng(0)
SHAPES = {"A": (3, 3), "B": (3, 4), "C": (4, 3), "D": (4, 4)}
ARRAYS = {name: RNG.normal(size=(2, *shape)) for name, shape in SHAPES.items()} | {"dt": 1e-4, "speed_rpm": [0, 6000]}
SYSTEM = system_from_arrays(ARRAYS)


def saved(path, arrays):
    with path.open("wb") as file:
        np.savez(file, **arrays) if path.suffix.lower() == ".npz" else scipy.io.savemat(file, arrays)
    return path


@pytest.mark.parametrize("name", ["k.npz", "k.mat", "K.MAT"])
def test_a_system_comes_back_whole_however_it_is_laid_out(tmp_path, name):
    path = tmp_path / name
    write_system(path, SYSTEM)
    assert read_system(path) == SYSTEM
    for variant in (
        {key.swapcase(): value for key, value in ARRAYS.items()} | {"note": "anything else"},
        ARRAYS | {key: np.moveaxis(ARRAYS[key], 0, -1) for key in SHAPES},
        ARRAYS | {key: ARRAYS[key][::-1] for key in (*SHAPES, "speed_rpm")},
    ):
        assert read_system(saved(path, variant)) == SYSTEM

    constant = read_system(saved(path, ARRAYS | {"A": ARRAYS["A"][0], "B": ARRAYS["B"][:1]}))
    a, b, c, _ = constant.at(0.25 * constant.speeds[1])
    assert np.allclose(a, ARRAYS["A"][0]) and np.allclose(b, ARRAYS["B"][0])
    assert np.allclose(c, 0.75 * ARRAYS["C"][0] + 0.25 * ARRAYS["C"][1])
    assert read_system(saved(path, ARRAYS | {"A": [], "B": [], "C": []})).b.shape == (2, 0, 4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dt": 0}, "Discretise"),
        ({"speed_rpm": [0, 0]}, "none twice"),
        ({"speed_rpm": [0, 1, 2]}, r"k = 3 speeds.*found A \(2, 3, 3\)"),
        ({"B": ARRAYS["C"]}, "expected A"),
        ({"D": ARRAYS["D"] * np.nan}, "D: expected real, finite"),
        ({"A": ARRAYS["A"] * 1j}, "A: expected real"),
        ({"C": np.array([None])}, "not a readable"),
    ],
)
def test_a_wrong_array_is_named(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        read_system(saved(tmp_path / "k.npz", ARRAYS | change))


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.sampled_from([".npz", ".mat"]), st.integers(0, 1200), st.binary(max_size=4), st.booleans())
def test_a_damaged_file_is_read_whole_or_refused(tmp_path_factory, suffix, place, junk, is_cut):
    write_system(path := tmp_path_factory.getbasetemp() / f"damaged{suffix}", SYSTEM)
    data = path.read_bytes()
    path.write_bytes(data[:place] + (b"" if is_cut else junk + data[place + len(junk) :]))
    try:
        assert read_system(path) == SYSTEM
    except InputError as error:
        assert str(path) in str(error)

"""The file that ROSS's `Rotor.save_mat` writes: the matrices M, K, C and G, and the nodes' positions."""

import warnings
from pathlib import Path

import numpy as np
from scipy.io import loadmat, whosmat
from scipy.linalg import eigvalsh

from flywheel_control.files.config import InputError
from flywheel_control.records import Array
from flywheel_tools.importing.reduction import FreeRotor, Nodes, rigid_motions

MOST_NODES = 400
MOST_BYTES = 200_000_000  # four full matrices for that many nodes

_NAMES = ("M", "K", "G", "nodes")
_LATERAL = {4: (0, 3, 1, 2), 6: (0, 4, 1, 3)}  # where x, β, y and α are among a node's degrees of freedom
_ROUNDING = 1e-11  # relative to the terms of a sum
_LARGEST_VALUE = 1e30  # so that no product overflows
_EXPECTED = "expected a file from ROSS's Rotor.save_mat"


def read_ross(path: Path, bearings: Nodes, sensors: Nodes | None = None) -> FreeRotor:
    """The rotor without whatever supports it at the bearings' nodes."""
    try:
        arrays = _arrays(path)
        last = arrays["nodes"].size - 1
        for option, nodes in (("--bearing-nodes", bearings), ("--sensor-nodes", sensors or bearings)):
            if max(nodes) > last:
                raise ValueError(f"its nodes are 0 to {last}, and {option} names {max(nodes)}")
        return _free_rotor(arrays, bearings)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error


def _arrays(path: Path) -> dict[str, Array]:
    try:
        size = path.stat().st_size
    except OSError as error:
        raise ValueError(error.strerror) from error
    if not path.is_file():
        raise ValueError(_EXPECTED)
    if size > MOST_BYTES:
        raise ValueError(f"larger than the limit of {MOST_BYTES} bytes, which holds {MOST_NODES} nodes")
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="error"):
            problem = _layout_problem(whosmat(file))  # before anything is unpacked
            arrays = {} if problem else loadmat(file, variable_names=_NAMES)
    except Exception as error:  # a damaged file raises anything from IndexError to zlib.error
        raise ValueError(f"cannot be read as a MAT file of version 7 or earlier ({error}); {_EXPECTED}") from error
    if problem:
        raise ValueError(problem)
    for name in _NAMES:
        if np.iscomplexobj(arrays[name]) or not (np.abs(arrays[name]) < _LARGEST_VALUE).all():
            raise ValueError(f"{name}: expected real and finite numbers")
    return {name: arrays[name].astype(float) for name in _NAMES}


def _layout_problem(variables: list[tuple[str, tuple[int, ...], str]]) -> str | None:
    shapes = {name: shape for name, shape, _ in variables}
    if missing := [name for name in _NAMES if name not in shapes]:
        return f"has no {' or '.join(missing)}; {_EXPECTED}"
    if wrong := [f"{name} is {kind}" for name, _, kind in variables if name in _NAMES and kind != "double"]:
        return f"{wrong[0]}; expected full arrays in double precision"
    count = int(np.prod(shapes["nodes"]))
    if not 2 <= count <= MOST_NODES:
        return f"has {count} nodes; expected 2 to the limit of {MOST_NODES}"
    if {shapes[name] for name in "MKG"} not in [{(each * count, each * count)} for each in _LATERAL]:
        return (
            f"expected square M, K and G with 4 or 6 rows for each of its {count} nodes, found "
            f"{', '.join('×'.join(map(str, shapes[name])) for name in 'MKG')}. "
            "If the model has a housing on linked nodes (n_link), save it without"
        )
    return None


def _free_rotor(arrays: dict[str, Array], bearings: Nodes) -> FreeRotor:
    positions = arrays["nodes"].ravel()
    if not (np.diff(positions) > 0).all():
        raise ValueError("nodes: expected rising positions along one shaft")
    per_node = len(arrays["M"]) // len(positions)
    x, y = (per_node * np.arange(len(positions))[:, None] + _LATERAL[per_node]).reshape(-1, 2, 2).swapaxes(0, 1)
    x, y, sign = x.ravel(), y.ravel(), np.tile([1, -1], len(positions))  # the slope is β in x, and −α in y

    def planes(matrix: Array) -> tuple[Array, Array]:
        return matrix[np.ix_(x, x)], matrix[np.ix_(y, y)] * np.outer(sign, sign)

    mass, mass_in_y = planes(arrays["M"])
    stiffness, stiffness_in_y = (_unsupported(each, positions, bearings) for each in planes(arrays["K"]))
    gyroscopic = arrays["G"][np.ix_(x, y)] * sign
    pairs = {"M": (mass, mass_in_y), "K": (stiffness, stiffness_in_y), "G": (gyroscopic, gyroscopic.T)}
    for name, (matrix, twin) in pairs.items():
        if max(np.abs(matrix - twin).max(), np.abs(matrix - matrix.T).max()) > 1e-9 * np.abs(matrix).max():
            raise ValueError(f"{name}: expected an axisymmetric rotor, which is the same in x and in y")
    try:
        squares = eigvalsh(stiffness, mass)
    except np.linalg.LinAlgError:
        raise ValueError("M: expected a positive definite matrix; every element needs a mass") from None
    if squares[2] < 1 or squares[0] < -1e-3 * squares[2]:
        raise ValueError("K: expected one connected shaft, which is stiff in bending everywhere")
    if not gyroscopic.any():
        raise ValueError("G: is zero, so the rotor has no polar inertia; save it with gyroscopic=True")
    return FreeRotor(positions, mass, stiffness, gyroscopic)


def _unsupported(stiffness: Array, positions: Array, bearings: Nodes) -> Array:
    """A shaft does not resist a rigid translation, so any force that remains is a spring's to the ground."""
    translation, tilt = rigid_motions(positions)
    springs = stiffness @ translation * translation
    is_held = (np.abs(springs) > _ROUNDING * np.abs(stiffness) @ translation)[::2]
    if others := sorted(set(np.flatnonzero(is_held).tolist()) - set(bearings)):
        raise ValueError(
            f"K: the rotor is also supported at node {', '.join(map(str, others[:10]))}. Name the magnetic bearings' "
            "nodes with --bearing-nodes, and save the rotor without other bearings or seals"
        )
    free = stiffness - np.diag(springs)
    if (np.abs(free @ tilt) > _ROUNDING * np.abs(stiffness) @ np.abs(tilt)).any():
        raise ValueError("K: the free rotor resists a rigid tilt; save it without axial force or coupling elements")
    return free

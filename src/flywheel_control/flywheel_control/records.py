"""The type of our arrays, and the typed records in which compiled code keeps its parameters and its state.

A record is declared like a dataclass, so mypy checks every use of a field. An instance is a NumPy structured scalar,
which compiled code changes in place without allocating, and which can lie in shared memory or in a datagram as it is.

    class LowPass(Record):
        coefficient: Final[float]  # a parameter: given once, and read-only from then on
        output: Array = np.zeros(3)  # state, with its type, shape and initial value
"""

from typing import Annotated, Any, ClassVar, Final, Self, TypeVar, dataclass_transform, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
UInt8 = Annotated[int, "u1"]
UInt16 = Annotated[int, "<u2"]
UInt32 = Annotated[int, "<u4"]
UInt64 = Annotated[int, "<u8"]
Float32 = Annotated[float, "<f4"]


@dataclass_transform(kw_only_default=True)
class Record:
    dtype: ClassVar[np.dtype]
    parameter_names: ClassVar[tuple[str, ...]]

    def __init_subclass__(cls, *, packed: bool = False) -> None:
        declared = cls.__annotations__
        cls.parameter_names = tuple(name for name, kind in declared.items() if get_origin(kind) is Final)
        fields = [(name, *_layout(kind, vars(cls).get(name))) for name, kind in declared.items()]
        cls.dtype = np.dtype(fields, align=not packed)

    def __new__(cls, **values: Any) -> Self:
        record = np.zeros(1, cls.dtype).view(np.recarray)[0]
        initial = {name: value for name, value in vars(cls).items() if name in cls.__annotations__}
        for name, value in (initial | values).items():
            record[name] = value
        return record


AnyRecord = TypeVar("AnyRecord", bound=Record)


def copy_of(record: AnyRecord) -> AnyRecord:
    return np.array([record]).view(np.recarray)[0]


def _layout(kind: Any, initial: Any) -> tuple[Any, ...]:
    if isinstance(initial, np.ndarray):
        return initial.dtype, initial.shape
    if get_origin(kind) is Final:
        (kind,) = get_args(kind)
    if get_origin(kind) is Annotated:
        return (get_args(kind)[1],)
    return (kind.dtype if issubclass(kind, Record) else kind,)

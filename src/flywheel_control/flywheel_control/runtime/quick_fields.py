"""Records that Python reads many times a second. NumPy's own `record` takes ten times as long to find a field."""

import functools
from operator import itemgetter
from typing import Any

import numpy as np


@functools.cache
def with_quick_fields(dtype: np.dtype) -> np.dtype:
    """The same layout, whose scalars have a property for each field."""
    if dtype.subdtype:
        return np.dtype((with_quick_fields(dtype.base), dtype.shape))
    if not dtype.fields:
        return dtype
    fields = {name: (with_quick_fields(kind), offset) for name, (kind, offset, *_) in dtype.fields.items()}
    layout = {"names": list(fields), "itemsize": dtype.itemsize, "aligned": dtype.isalignedstruct}
    layout["formats"], layout["offsets"] = zip(*fields.values(), strict=True)
    scalar = type("Fields", (np.void,), {name: _property(name) for name in fields})
    return np.dtype((scalar, np.dtype(layout)))  # type: ignore[call-overload]


def _property(name: str) -> property:
    def set_field(record: Any, value: Any) -> None:
        record[name] = value

    return property(itemgetter(name), set_field)

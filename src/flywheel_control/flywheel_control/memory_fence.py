"""A memory barrier for compiled code."""

from typing import Any

from flywheel_control.compiled import Deferred


def _make_fence(numba: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.fence("seq_cst")
        return context.get_dummy_value()

    instruction = numba.extending.intrinsic(lambda typing_context: (numba.void(), generate))
    return numba.njit(forceinline=True)(lambda: instruction())


# Keeps the compiler and the processor from moving reads and writes across this point.
fence: Any = Deferred(_make_fence)

"""Which parts of a recording can be judged."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from flywheel_control.imu.resampling import IMU_PERIOD_NS, LONGEST_GAP_NS
from flywheel_control.records import Array
from flywheel_tools.recordings.dead_channels import CLIPPED, FROZEN, ZEROED, Judged, judged

_DROPOUT = 1.75  # periods between two samples, with room for jitter
_FIRST_STEPS = 200  # which show the sample rate, also if it falls later
_SPARSE, _UNREADABLE = ZEROED + 1, ZEROED + 2
_NOTICES = {
    CLIPPED: "Samples clipped at a sensor's range: {}. The true motion there was larger.",
    FROZEN: "Samples dropped, with a channel frozen: {}.",
    ZEROED: "Samples dropped, with a channel at exactly zero: {}.",
    _SPARSE: "Samples dropped, where the sample rate has fallen: {}.",
}


class Coverage:
    """Takes the samples that say nothing out of a recording. What is then missing shows in the stamps."""

    def __init__(self) -> None:
        self.period_ns = 0.0
        self.lead_ns = self.tail_ns = 0  # without usable samples, at the start and at the end
        self._counts = Counter[int]()
        self._has_begun = False
        self._lows, self._highs = np.full(6, np.inf), np.full(6, -np.inf)
        self._last_ns = self._last_whole_ns = 0

    def usable(self, blocks: Iterator[tuple[Array, Array, Array]]) -> Iterator[tuple[Array, Array, Array, Array]]:
        """Stamps, samples, speeds, and the stamps of clipped samples. Those stay in: the true motion was harsher."""
        for block in judged(blocks):
            findings = self._with_sparse(block)
            self._counts.update(dict(enumerate(np.bincount(findings).tolist())))
            self._measure_ends(block.stamps_ns[block.stamps_ns != 0], findings[block.stamps_ns != 0] <= CLIPPED)
            self._measure_ranges(block.samples[findings <= CLIPPED])
            kept = (findings <= CLIPPED) | (findings == _UNREADABLE)  # the Resampler drops and counts those
            yield block.stamps_ns[kept], block.samples[kept], block.speeds[kept], block.stamps_ns[findings == CLIPPED]

    def is_dropout(self, steps_ns: Array) -> Array:
        """A fast logger may lose samples for as long as it still gives the networks theirs."""
        return steps_ns > _DROPOUT * max(self.period_ns, IMU_PERIOD_NS)

    def notices(self) -> list[str]:
        notices = [text.format(self._counts[finding]) for finding, text in _NOTICES.items() if self._counts[finding]]
        is_constant = (self._lows == self._highs).reshape(2, 3)
        for sensor, axes in zip(("accelerometer", "gyroscope"), is_constant, strict=True):
            if axes.sum() == 1:  # nothing tells a dead axis from one that was never logged or simulated
                notices.append(
                    f"The {sensor}'s {'xyz'[axes.argmax()]} axis never changes. If it is dead, its motion is missing."
                )
        return notices

    def _measure_ranges(self, samples: Array) -> None:
        self._lows = np.minimum(self._lows, samples.min(axis=0, initial=np.inf))
        self._highs = np.maximum(self._highs, samples.max(axis=0, initial=-np.inf))

    def _with_sparse(self, block: Judged) -> Array:
        """Where one dropout follows another, the samples between them are too few to show the motion."""
        is_whole = np.isfinite(block.samples).all(axis=1) & (block.stamps_ns != 0)
        findings, stamps_ns = np.where(is_whole, block.findings, _UNREADABLE), block.stamps_ns[is_whole]
        if not len(stamps_ns):
            return findings
        steps_ns = np.diff(stamps_ns, prepend=self._last_whole_ns or stamps_ns[0])
        if not self.period_ns and len(forward := steps_ns[steps_ns > 0]):
            self.period_ns = float(min(np.median(forward[:_FIRST_STEPS]), np.median(forward)))
        is_late = self.is_dropout(steps_ns)
        is_sparse = is_late & np.append(is_late[1:], is_late[-2:].all())
        self._last_whole_ns = int(stamps_ns[-1])
        findings[np.flatnonzero(is_whole)[is_sparse]] = _SPARSE
        return findings

    def _measure_ends(self, stamps_ns: Array, is_usable: Array) -> None:
        if not len(stamps_ns):
            return
        # A wild stamp at either end has no neighbour to give it away, so no step counts for long.
        steps_ns = np.diff(stamps_ns, prepend=self._last_ns or stamps_ns[0]).clip(0, 8 * LONGEST_GAP_NS)
        self._last_ns, usable = int(stamps_ns[-1]), np.flatnonzero(is_usable)
        if not self._has_begun:
            self.lead_ns += int(steps_ns[: usable[0] + 1 if len(usable) else None].sum())
        if len(usable):
            self._has_begun, self.tail_ns, steps_ns = True, 0, steps_ns[usable[-1] + 1 :]
        self.tail_ns += int(steps_ns.sum())

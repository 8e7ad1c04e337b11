"""A recording, cut into short unbroken stretches and passed through ingestion, the classifier and the scheduler."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from flywheel_control.imu.check import ImuCheck
from flywheel_control.imu.resampling import IMU_PERIOD, IMU_PERIOD_NS, EvenSamples, Resampler, unbroken_runs
from flywheel_control.inference.classifier import ModeClassifier
from flywheel_control.inference.modes import Mode, Span, spans
from flywheel_control.inference.scheduler import GainScheduler, modes_before, vehicle_speeds_before
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S
from flywheel_sim.driving.course import STEP
from flywheel_sim.runs.node_inputs import Schedule
from flywheel_sim.runs.recorded_motion import STEP_NS
from flywheel_tools.recordings.coverage import Coverage
from flywheel_tools.recordings.recording import Recording
from flywheel_tools.recordings.uniform import resampled
from flywheel_tools.signals.table import held

_LONGEST = 10_000  # steps
_LONGEST_HELD_NS = NS_PER_S  # a gap through which a mode is taken to hold
_MOSTLY = 0.5
_RATTLING = 50.0  # rad/s²


@dataclass(frozen=True)
class Stretch:
    """Stamps are the recording's own."""

    start: float  # s, from the recording's first sample
    start_ns: int
    follows_gap: bool
    motion: Array  # at STEP, in body axes
    imu: EvenSamples  # as imu_ingest publishes them
    speeds: Array  # the vehicle's at each of those, as recorded
    modes_known: Array  # to the scheduler, at each of those
    speeds_known: Array  # likewise: as validated
    modes: list[Span]
    unjudged: Array  # starts and ends (s): the gap before it, and its own short dropouts and clipped samples

    def speeds_at(self, times: Array) -> Array:
        """The recorded speed at times (s) from the recording's first sample."""
        own_times = self.start + (self.imu.stamps_ns - self.start_ns) / NS_PER_S
        return held(times, own_times, {"speed": self.speeds.astype(np.float32)})["speed"]


class Ingestion:
    def __init__(self, recording: Recording, classifier: ModeClassifier) -> None:
        self._recording, self._classifier = recording, classifier
        self._fine, self._even, self._check = Resampler(STEP_NS), Resampler(), ImuCheck(recording.axes)
        self._coverage = Coverage()
        self._origin_ns, self._mode = 0, int(Mode.CRUISE)
        self._validated_speed = np.nan
        self._samples = self._with_speed = self._with_validated_speed = 0
        self._next_ns: int | None = None
        self._gaps, self._rewinds, self._withheld = 0, 0, 0
        self._gap_time = self._bridged_time = self._rattle = 0.0

    def stretches(self) -> Iterator[Stretch]:
        for stamps_ns, samples, speeds, clipped_ns in self._coverage.usable(self._recording.blocks()):
            fine, taken = self._fine.add(stamps_ns, samples), 0
            even, even_speeds = resampled(self._even, stamps_ns, samples, speeds)
            unjudged = self._unjudged(fine, clipped_ns)
            for run in unbroken_runs(fine.stamps_ns, STEP_NS):
                for first in range(run.start, run.stop, _LONGEST):
                    part = slice(first, min(first + _LONGEST, run.stop))
                    # Both resamplers keep the same raw samples, so every coarse stamp is one of the fine ones.
                    among = slice(taken, taken + int((fine.stamps_ns[part] % IMU_PERIOD_NS == 0).sum()))
                    taken, start_ns = among.stop, int(fine.stamps_ns[first])
                    if start_ns == self._next_ns or part.stop - first > 1:  # or else it has a wild stamp
                        imu = EvenSamples(*(each[among] for each in even))
                        yield self._stretch(start_ns, fine.samples[part], imu, even_speeds[among], unjudged[part])

    @property
    def tail(self) -> float:
        """The time (s) from the last stretch to the recording's end."""
        return self._coverage.tail_ns / NS_PER_S + self._recording.silent_end

    @property
    def speed_in_use(self) -> float:
        """The fraction of the samples so far at which the scheduler had the vehicle's speed."""
        return self._with_validated_speed / max(self._samples, 1)

    def notices(self) -> list[str]:
        """Once all stretches have been taken."""
        counts = {reason: count for reason, count in self._even.counts.items() if reason != "restarts"}
        notices = [*(f"Samples {reason}: {count}." for reason, count in counts.items()), *self._coverage.notices()]
        if self._bridged_time:
            notices.append(f"Short dropouts, of {self._bridged_time:.2f} s in all, were bridged by straight lines.")
        if self._gaps:
            notices.append(
                f"Gaps in the samples: {self._gaps}, of {self._gap_time:.1f} s in all. The verdict leaves them out."
            )
        if self._recording.silent_end:
            notices.append(f"The IMU falls silent {self._recording.silent_end:.1f} s before the bag ends.")
        if self._rewinds:
            notices.append(f"Jumps back in time: {self._rewinds}. Times count on from where each happened.")
        if self._withheld:
            notices.append(
                f"For {self._withheld * IMU_PERIOD:.1f} s gravity contradicts the axes, as if the sensor was moved. "
                "There the mode is not updated, and the gains are the fallback's."
            )
        if self._with_validated_speed < _MOSTLY * self._with_speed:
            notices.append(
                f"For {(self._with_speed - self._with_validated_speed) * IMU_PERIOD:.1f} s the IMU does not confirm "
                "the vehicle's speed, and serves alone. Check the speed's unit, sign and timing, and the IMU's axes."
            )
        if self._rattle > _RATTLING:
            notices.append(
                f"The roll or pitch rate changes by up to {self._rattle:.0f} rad/s², more than a car's body does. "
                "If the sensor rattles, the verdict is too harsh: it takes all motion for the housing's."
            )
        return notices

    def _unjudged(self, fine: EvenSamples, clipped_ns: Array) -> Array:
        """For each step of the motion, whether it stands in for a missing sample or comes from a clipped one."""
        # The first step towards a sample follows the sample before, so it tells how far apart the two are.
        firsts = np.flatnonzero(np.diff(fine.completed_ns, prepend=0))
        ahead_ns = fine.completed_ns - fine.stamps_ns
        is_dropout = self._coverage.is_dropout(ahead_ns[firsts] + STEP_NS // 2)
        is_missing = np.repeat(is_dropout, np.diff(firsts, append=len(ahead_ns)))
        is_missing &= ahead_ns >= self._coverage.period_ns
        self._bridged_time += np.count_nonzero(is_missing) * STEP
        return np.asarray(is_missing | np.isin(fine.completed_ns, clipped_ns))

    def _stretch(self, start_ns: int, motion: Array, even: EvenSamples, speeds: Array, is_unjudged: Array) -> Stretch:
        follows_gap, gap_ns = start_ns != self._next_ns, 0
        if self._next_ns is None:
            gap_ns = self._coverage.lead_ns
            self._origin_ns = start_ns - gap_ns
        elif start_ns < self._next_ns:
            self._origin_ns, self._rewinds = self._origin_ns + start_ns - self._next_ns, self._rewinds + 1
        elif follows_gap:
            gap_ns = start_ns - self._next_ns
            self._gaps, self._gap_time = self._gaps + 1, self._gap_time + gap_ns / NS_PER_S
        if gap_ns > _LONGEST_HELD_NS:
            self._mode, self._classifier.debouncer = int(Mode.CRUISE), self._classifier.new_debouncer()
        if follows_gap:
            self._validated_speed = np.nan
        self._next_ns = start_ns + len(motion) * STEP_NS

        samples, usable = self._check.correct(even.stamps_ns, even.samples)
        self._withheld += int((~usable).sum())
        self._rattle = max(self._rattle, float(np.abs(np.diff(samples[:, 3:5], axis=0)).max(initial=0)) / IMU_PERIOD)
        imu = EvenSamples(even.stamps_ns[usable], samples[usable], even.completed_ns[usable])
        speeds, runs = speeds[usable], unbroken_runs(imu.stamps_ns)
        outputs = [self._classifier.add(imu.stamps_ns[run], imu.samples[run], speeds[run]) for run in runs]
        stamps_ns = np.concatenate([[start_ns], *(output.stamps_ns for output in outputs)])
        modes = np.concatenate([[self._mode], *(output.modes for output in outputs)])
        validated = np.concatenate([[self._validated_speed], *(output.speeds for output in outputs)])
        self._mode, self._validated_speed = int(modes[-1]), validated[-1]
        speeds_known = vehicle_speeds_before(imu.stamps_ns, stamps_ns[1:], validated[1:], validated[0])
        self._samples += len(speeds)
        self._with_speed += int(np.isfinite(speeds).sum())
        self._with_validated_speed += int(np.isfinite(speeds_known).sum())
        times = (np.append(stamps_ns, self._next_ns) - self._origin_ns) / NS_PER_S
        edges = np.flatnonzero(np.diff(is_unjudged, prepend=False, append=False)) * STEP
        edges = np.append([-gap_ns / NS_PER_S, 0] if gap_ns else [], edges)
        return Stretch(
            start=float(times[0]),
            start_ns=start_ns,
            follows_gap=follows_gap,
            motion=motion @ self._recording.mounting.T,
            imu=imu,
            speeds=speeds,
            modes_known=modes_before(imu.stamps_ns, stamps_ns[1:], modes[1:], modes[0]),
            speeds_known=speeds_known,
            modes=[span for span in spans(times[:-1], modes, times[-1]) if span.end > span.start],
            unjudged=times[0] + edges.reshape(-1, 2),
        )


def schedule(stretch: Stretch, scheduler: GainScheduler, rotor_speed: float) -> Schedule | None:
    imu, stamps_ns, gains = stretch.imu, [], []
    for run in unbroken_runs(imu.stamps_ns):
        known = stretch.modes_known[run], np.full(run.stop - run.start, rotor_speed), stretch.speeds_known[run]
        due, outputs = scheduler.add(imu.stamps_ns[run], imu.samples[run], *known)
        stamps_ns.append(imu.completed_ns[run][due])
        gains.append(outputs)
    return Schedule(np.concatenate(stamps_ns), np.concatenate(gains)) if gains else None

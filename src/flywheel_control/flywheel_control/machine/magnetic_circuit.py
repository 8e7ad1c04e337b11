"""Bearing coefficients from magnetic-circuit dimensions, by equation 1 of the source paper."""

from flywheel_control.files.config import Positive, Section

_MU_0 = 1.25663706127e-6  # H/m


class RadialCircuit(Section):
    magnet_mmf_a: Positive  # Fm1
    turns: Positive  # N1
    air_gap_m: Positive  # δr
    upper_pole_area_m2: Positive  # Sr
    lower_pole_area_m2: Positive  # Sr2

    def coefficients(self) -> tuple[float, float]:
        """Force per displacement (N/m) and per current (N/A)."""
        series_area = 1 / (1 / self.upper_pole_area_m2 + 1 / self.lower_pole_area_m2)
        return (
            3 * _MU_0 * self.magnet_mmf_a**2 * series_area / (2 * self.air_gap_m**3),
            2 * _MU_0 * self.magnet_mmf_a * self.turns * series_area / self.air_gap_m**2,
        )


class AxialCircuit(Section):
    outer_magnet_mmf_a: Positive  # Fm2
    inner_magnet_mmf_a: Positive  # Fm3
    turns: Positive  # N2
    air_gap_m: Positive  # δa1
    uniform_air_gap_m: Positive  # δa2
    transverse_area_m2: Positive  # Sa1
    inner_area_m2: Positive  # Sa2

    def coefficients(self) -> tuple[float, float]:
        """Force per displacement (N/m) and per current (N/A)."""
        mmf = self.outer_magnet_mmf_a + self.inner_magnet_mmf_a
        gaps = self.air_gap_m * (self.uniform_air_gap_m / self.inner_area_m2 + self.air_gap_m / self.transverse_area_m2)
        return (
            self.transverse_area_m2 * _MU_0 * mmf**2 / (4 * self.air_gap_m**3),
            self.turns * _MU_0 * mmf / (2 * gaps),
        )

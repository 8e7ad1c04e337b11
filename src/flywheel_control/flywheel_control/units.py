"""Factors from the units in users' files to SI."""

import math

GRAVITY = 9.81  # m/s²
RPM = 2 * math.pi / 60  # rad/s
KM_H = 1 / 3.6  # m/s
MICROMETRE = 1e-6  # m
NS_PER_S = 1_000_000_000

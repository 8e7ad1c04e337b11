"""The simulated machine: rotor, bearings, amplifiers and sensors."""

"""Road, vehicle and rotor simulation."""

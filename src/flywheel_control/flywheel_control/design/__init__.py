"""From a rig to the tables that the control step needs. It runs at start-up or at the desk, never in the step."""

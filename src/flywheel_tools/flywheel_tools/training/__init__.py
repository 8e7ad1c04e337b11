"""Making the classifier and the scheduler for a rig."""

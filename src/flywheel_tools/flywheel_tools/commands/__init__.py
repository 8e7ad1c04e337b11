"""One module for each command of `flywheel`: its options and its flow. `run` returns the exit status."""

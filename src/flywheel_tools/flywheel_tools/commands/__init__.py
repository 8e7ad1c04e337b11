"""One module for each subcommand of `flywheel`."""

"""What every command needs: progress, errors, streams and output files."""

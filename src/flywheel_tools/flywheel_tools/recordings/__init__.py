"""Reading what users bring back from a drive: bags and CSV files, block by block."""

"""What runs at the desk: the command line, training and reports."""

"""The driving-mode classifier and the gain scheduler."""

"""Reading and writing the user's YAML files."""

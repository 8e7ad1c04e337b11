"""The description of the graph, and the configuration that ships with it."""

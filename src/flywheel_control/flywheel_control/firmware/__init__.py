"""The bench's firmware core: its C sources, and the coefficients that make them one rig's."""

"""The bench link: its frames and its sockets."""

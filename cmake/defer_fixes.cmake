# Runs inside the message package, whose imported targets exist only in its own directory.
cmake_language(DEFER CALL clear_foreign_includes)

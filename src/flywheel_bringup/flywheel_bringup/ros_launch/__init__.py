"""Our graphs under `ros2 launch`, whose interpreter has none of our libraries.

There run `actions`, `scope`, `claim` and `ending`. They call `planner`, on the interpreter that built the package,
which checks the `arguments` and the `params_file` and replies with a `plan`.
"""

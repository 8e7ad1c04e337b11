"""Which launch configurations were meant for our launch file.

Launch gives an included file every configuration of the files around it. A vehicle's own `namespace`, `params_file` or
`rig`, or the `levitate` of an earlier include, would pass for ours.
"""

import inspect
from collections.abc import Iterator
from typing import Any

from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.events import IncludeLaunchDescription as IncludeEvent
from launch.launch_context import LaunchContext
from launch.launch_description import LaunchDescription
from launch.utilities import normalize_to_list_of_substitutions, perform_substitutions


def given_arguments(context: LaunchContext) -> dict[str, str]:
    """Those of our own include, and those on the command line that no file around us declares."""
    around = list(_entities_being_visited())
    include = next((each for each in around if isinstance(each, IncludeLaunchDescription)), None)
    if include is None:
        return dict(context.launch_configurations)
    entities = (entity for each in around if isinstance(each, LaunchDescription) for entity in each.entities)
    declared = {entity.name for entity in entities if isinstance(entity, DeclareLaunchArgument)}
    # After a timer or another event, the files around us are no longer known.
    is_delayed = not any(isinstance(each, IncludeEvent) for each in around)
    command_line = () if is_delayed else (text.partition(":=") for text in context.argv)
    passed = (
        perform_substitutions(context, normalize_to_list_of_substitutions(name)) for name, _ in include.launch_arguments
    )
    return {name: value for name, _, value in command_line if name not in declared} | {
        name: context.launch_configurations[name] for name in passed
    }


def _entities_being_visited() -> Iterator[Any]:
    """Among other values, innermost first. Launch visits them recursively, and keeps them nowhere but on the stack."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_globals.get("__name__", "").startswith("launch."):
            yield from frame.f_locals.values()

"""A graph as an action of `ros2 launch`."""

import contextlib
import difflib
from functools import partial
from pathlib import Path

from ament_index_python.packages import get_package_prefix
from launch.action import Action
from launch.actions import DeclareLaunchArgument, EmitEvent, ExecuteProcess, GroupAction, OpaqueFunction
from launch.event_handlers import OnShutdown
from launch.events import Shutdown
from launch.events.process import ProcessExited, ShutdownProcess
from launch.launch_context import LaunchContext
from launch.logging import get_logger
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from flywheel_bringup.ros_launch.arguments import ARGUMENTS
from flywheel_bringup.ros_launch.claim import BenchLoop, Claim
from flywheel_bringup.ros_launch.ending import hold_until_exit
from flywheel_bringup.ros_launch.plan import Process
from flywheel_bringup.ros_launch.scope import given_arguments

_LOOK_PERIOD = 0.5  # s between looks for a bench's loop


class LaunchGraph(Action):
    """The graph of one of our launch files, by that file's name. It sets no launch configuration."""

    def __init__(self, launch_file: str) -> None:
        super().__init__()
        self._launch_file, self._arguments = launch_file, ARGUMENTS[launch_file]

    def get_sub_entities(self) -> list[Action]:
        """For --show-args. They are never executed, which would leak their defaults to an including file."""
        return [
            DeclareLaunchArgument(name, default_value=default, description=text, choices=list(choices) or None)
            for name, (text, default, choices) in self._arguments.items()
        ]

    def execute(self, context: LaunchContext) -> list[Action]:
        if context.is_shutdown:
            return []
        given = given_arguments(context)
        self._warn_of_unused(given, context)
        planner = Path(get_package_prefix("flywheel_bringup"), "lib", "flywheel_bringup", "planner")
        ours = {name: str(value) for name, value in given.items() if name in self._arguments}
        claim = Claim([str(planner)], self._launch_file, ours, context.launch_configurations.get("ros_namespace") or "")
        hold_until_exit(claim, partial(_shut_down, context))
        for notice in claim.plan.notices:
            get_logger("flywheel").warning(notice)
        return _RunningGraph(claim).start(context)

    def _warn_of_unused(self, given: dict[str, str], context: LaunchContext) -> None:
        warn, file = get_logger("flywheel").warning, f"{self._launch_file}.launch.py"
        for name in sorted(given.keys() - self._arguments.keys()):
            for meant in difflib.get_close_matches(name, self._arguments, n=1, cutoff=0.75):
                warn(f"{file} has no argument {name}. Did you mean {meant}?")
        if around := sorted(self._arguments.keys() & context.launch_configurations.keys() - given.keys()):
            warn(f"{file} does not use {', '.join(around)} of the file that includes it, unless the include passes it")


class _RunningGraph:
    def __init__(self, claim: Claim) -> None:
        self._claim, self._plan, self._has_ended = claim, claim.plan, False
        self._actions = {process.name: self._action(process) for process in self._plan.processes}

    def start(self, context: LaunchContext) -> list[Action]:
        if bench := self._claim.bench:
            # The stop comes from the launcher, since a node that ends may only be restarting.
            stop = partial(_stop_bench, bench, self._plan.namespace)
            context.register_event_handler(OnShutdown(on_shutdown=stop, handle_once=True))
            _watch_loop(bench, context)
        get_logger("flywheel").info(f"Starting the graph in {self._plan.namespace}.")
        return [GroupAction([OpaqueFunction(function=_keep_global_parameters_out), *self._starting_after("")])]

    def _action(self, process: Process) -> ExecuteProcess:
        plan = self._plan
        options = {
            "prefix": " ".join(plan.prefix),
            "env": self._claim.environment | plan.environment,
            "output": "screen",
            "respawn": plan.restart_pause is not None,
            "respawn_delay": plan.restart_pause,
            "on_exit": partial(self._on_exit, process),
        }
        if process.parameters is None:
            return ExecuteProcess(cmd=process.command, name=process.name, **options)
        parameters = {
            name: value if isinstance(value, list) else ParameterValue(value, value_type=type(value))
            for name, value in process.parameters.items()
        }
        return Node(
            executable=process.command[0],
            arguments=process.command[1:],
            exec_name=process.name,
            name=process.name,
            namespace=plan.namespace,
            parameters=[parameters],
            remappings=list(process.remappings.items()),
            **options,
        )

    def _starting_after(self, name: str) -> list[Action]:
        return [self._actions[process.name] for process in self._plan.processes if process.starts_after == name]

    def _on_exit(self, process: Process, event: ProcessExited, context: LaunchContext) -> list[Action]:
        """Only an exception gives `ros2 launch` an exit status other than 0."""
        bench, next_ones = self._claim.bench, self._starting_after(process.name)
        if context.is_shutdown or self._has_ended:
            return []
        if bench and process.name == "bearing_controller" and event.returncode and not bench.find():
            raise RuntimeError("bearing_controller could not start")
        if event.returncode and (process.ends_graph or next_ones):
            raise RuntimeError(f"{event.process_name} has ended with status {event.returncode}")
        if not process.ends_graph:
            return next_ones
        # Not a Shutdown, which would end an including launch too.
        self._has_ended = True
        return [EmitEvent(event=ShutdownProcess(process_matcher=lambda action: action in self._actions.values()))]


def _watch_loop(bench: BenchLoop, context: LaunchContext) -> None:
    bench.find()
    if context.asyncio_loop and not context.is_shutdown:
        context.asyncio_loop.call_later(_LOOK_PERIOD, _watch_loop, bench, context)


def _stop_bench(bench: BenchLoop, namespace: str, *_: object) -> None:
    bench.request_stop()
    if bench.find():
        get_logger("flywheel").info(
            f"Stopping {namespace}. A levitated rotor stays so until it is slow enough to land, "
            "even if this process ends."
        )


def _keep_global_parameters_out(context: LaunchContext) -> None:
    """A `SetParameter` of an including file would reach our nodes unchecked."""
    inherited = context.launch_configurations.get("global_params", [])
    context.launch_configurations["global_params"] = [each for each in inherited if each[0] == "use_sim_time"]


def _shut_down(context: LaunchContext) -> None:
    """For a signal handler."""
    if loop := context.asyncio_loop:
        with contextlib.suppress(RuntimeError):  # the launch has ended already
            loop.call_soon_threadsafe(context.emit_event_sync, Shutdown(reason="a signal"))

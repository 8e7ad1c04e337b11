"""Listens to a graph's diagnostics, for the command line."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from flywheel_bringup.graph import environment

Reports = dict[str, dict[str, str]]


@contextmanager
def watch_diagnostics(namespace: str) -> Iterator[Callable[[], Reports]]:
    """Gives a function that listens for a moment, and returns each node's newest values and its "message"."""
    reports: Reports = {}

    def on_report(report: DiagnosticArray) -> None:
        for status in report.status:
            if status.hardware_id == namespace:
                values = {pair.key: pair.value for pair in status.values}
                reports[status.name.rpartition("/")[2]] = {"message": status.message, **values}

    def listen() -> Reports:
        executor.spin_once(timeout_sec=0.1)
        return reports

    os.environ.update(environment())
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = rclpy.create_node("terminal", namespace=namespace, start_parameter_services=False, enable_rosout=False)
        node.create_subscription(DiagnosticArray, "/diagnostics", on_report, 50)
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        yield listen
    finally:
        rclpy.try_shutdown()

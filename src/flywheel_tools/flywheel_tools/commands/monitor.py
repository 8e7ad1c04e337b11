"""`flywheel monitor`: the live panel in a window of its own."""

import os
import signal
from typing import Annotated

import typer

from flywheel_bringup.graph import check_ros_name, environment
from flywheel_control.files.config import InputError
from flywheel_tools.commands import options

_SIZE = (1280, 740)


def run(
    namespace: Annotated[
        str, typer.Option(metavar="NAME", help="Of the graph to watch.", show_default="the only one running")
    ] = "",
    discovery: Annotated[
        options.Discovery,
        typer.Option(case_sensitive=False, help="With subnet, it also finds graphs on other computers."),
    ] = "localhost",
) -> int:
    namespace = namespace and "/" + check_ros_name("--namespace", namespace).lstrip("/")
    if not any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")):
        raise InputError("the monitor needs a display; over ssh, connect with -X")
    try:
        import pyqtgraph

        from flywheel_tools.monitor.panel import Panel
    except ImportError as error:
        raise InputError(f"the monitor cannot load Qt: {error}. See docs/install.md") from error

    from flywheel_tools.nodes.monitor_feed import MonitorFeed  # loads ROS

    os.environ.update(environment(discovery))
    os.nice(10)  # on the vehicle's own computer, the graph comes first
    application, feed = pyqtgraph.mkQApp("Flywheel monitor"), MonitorFeed()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: application.quit())
    panel = Panel(feed, namespace)
    panel.resize(*_SIZE)
    panel.show()
    pyqtgraph.exec()
    feed.close()
    return 0

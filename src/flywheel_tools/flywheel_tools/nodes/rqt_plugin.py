"""The live panel as an rqt plugin. rqt has loaded its Qt binding by now, so pyqtgraph uses that one."""

from typing import Any

from qt_gui.plugin import Plugin

from flywheel_tools.monitor.panel import Panel
from flywheel_tools.nodes.monitor_feed import MonitorFeed


class MonitorPlugin(Plugin):
    def __init__(self, context: Any) -> None:
        super().__init__(context)
        self.setObjectName("FlywheelMonitor")
        self._feed = MonitorFeed()
        namespace = context.node.get_namespace()  # sim_rqt.launch.py starts rqt in that of its graph
        self._panel = Panel(self._feed, "" if namespace == "/" else namespace)
        if context.serial_number() > 1:
            self._panel.setWindowTitle(f"{self._panel.windowTitle()} ({context.serial_number()})")
        context.add_widget(self._panel)

    def shutdown_plugin(self) -> None:
        self._panel.timer.stop()
        self._feed.close()

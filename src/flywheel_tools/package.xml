<?xml version="1.0"?>
<package format="3">
  <name>flywheel_tools</name>
  <version>0.4.0</version>
  <description>The flywheel command: simulation, replay, training, reports and the rqt panel.</description>
  <maintainer email="maintainers@example.org">The flywheel maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>flywheel_bringup</exec_depend>
  <exec_depend>flywheel_control</exec_depend>
  <exec_depend>flywheel_health</exec_depend>
  <exec_depend>flywheel_msgs</exec_depend>
  <exec_depend>flywheel_sim</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>qt_gui</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>rqt_gui</exec_depend>
  <exec_depend>rqt_gui_py</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>python3-joblib</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-pandas</exec_depend>
  <exec_depend>python3-pyqtgraph</exec_depend>
  <exec_depend>python3-rich</exec_depend>
  <exec_depend>python3-ruamel.yaml</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <!-- From deploy/requirements.txt, since apt on Ubuntu 24.04 will not do: control, lz4, mcap, plotly, pyarrow,
       rosbags, typer and zstandard. -->

  <export>
    <build_type>ament_python</build_type>
    <rqt_gui plugin="${prefix}/plugin.xml"/>
  </export>
</package>

<?xml version="1.0"?>
<package format="3">
  <name>flywheel_bringup</name>
  <version>0.4.0</version>
  <description>The description of the flywheel graph, its launch files and configuration.</description>
  <maintainer email="maintainers@example.org">The flywheel maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>flywheel_control</exec_depend>
  <exec_depend>flywheel_health</exec_depend>
  <exec_depend>flywheel_sim</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>rosbag2</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-ruamel.yaml</exec_depend>
  <exec_depend>util-linux</exec_depend>
  <!-- From deploy/requirements.txt, since apt on Ubuntu 24.04 will not do: mcap and pydantic. -->

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>

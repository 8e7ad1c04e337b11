<?xml version="1.0"?>
<package format="3">
  <name>flywheel_control</name>
  <version>0.4.0</version>
  <description>What runs on the vehicle: the bearing law and loop, IMU ingestion, mode classifier and gain scheduler.</description>
  <maintainer email="maintainers@example.org">The flywheel maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>builtin_interfaces</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>flywheel_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>rosidl_parser</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-ruamel.yaml</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <exec_depend>python3-serial</exec_depend>
  <exec_depend>python3-setproctitle</exec_depend>
  <exec_depend>util-linux</exec_depend>
  <!-- From deploy/requirements.txt, since apt on Ubuntu 24.04 will not do: mcap, numba, onnxruntime and pydantic. -->

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>

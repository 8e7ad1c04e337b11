<?xml version="1.0"?>
<package format="3">
  <name>flywheel_sim</name>
  <version>0.4.0</version>
  <description>Road, vehicle and rotor simulation, and the simulator node.</description>
  <maintainer email="maintainers@example.org">The flywheel maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>flywheel_control</exec_depend>
  <exec_depend>flywheel_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>build-essential</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <!-- From deploy/requirements.txt, since apt on Ubuntu 24.04 will not do: pydantic. -->

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>

<?xml version="1.0"?>
<package format="3">
  <name>flywheel_health</name>
  <version>0.4.0</version>
  <description>Estimators of the motor's temperatures, the backup battery's charge and the mount's fatigue life.</description>
  <maintainer email="maintainers@example.org">The flywheel maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>flywheel_control</exec_depend>
  <exec_depend>flywheel_msgs</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <!-- From deploy/requirements.txt, since apt on Ubuntu 24.04 will not do: pydantic and pylife. -->

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>

<library path=".">
  <class name="Monitor" type="flywheel_tools.nodes.rqt_plugin.MonitorPlugin" base_class_type="rqt_gui_py::Plugin">
    <description>Orbits, offset, mode, gains, currents, state and faults of a flywheel, with levitate and land buttons.</description>
    <qtgui>
      <group>
        <label>Flywheel</label>
        <icon type="theme">folder</icon>
      </group>
      <label>Monitor</label>
      <icon type="theme">utilities-system-monitor</icon>
      <statustip>Watch a flywheel's rotor.</statustip>
    </qtgui>
  </class>
</library>

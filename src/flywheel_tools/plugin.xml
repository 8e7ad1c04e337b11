<library path=".">
  <class name="Monitor" type="flywheel_tools.nodes.rqt_plugin.MonitorPlugin" base_class_type="rqt_gui_py::Plugin">
    <description>Orbits, spectrum, speed, currents, gains and faults of a flywheel, with buttons to levitate, land and set gains.</description>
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

# The pip build: compiles the messages against the ROS wheels, and installs what `ros2` and rqt look for. colcon does not use it.
cmake_minimum_required(VERSION 3.20)
project(flywheel_wheel C CXX)

set(root "${CMAKE_CURRENT_SOURCE_DIR}/..")

# ament looks in the prefix that holds the wheels, three folders above their site-packages.
foreach(site_packages IN LISTS CMAKE_PREFIX_PATH)
  get_filename_component(prefix "${site_packages}/../../.." ABSOLUTE)
  if(EXISTS "${prefix}/share/ament_cmake")
    set(ENV{AMENT_PREFIX_PATH} "${prefix}")
    list(APPEND CMAKE_PREFIX_PATH "${prefix}")
    break()
  endif()
endforeach()

add_subdirectory("${root}/src/flywheel_msgs" flywheel_msgs)

install(DIRECTORY "${root}/launch" "${root}/config" DESTINATION share/flywheel_bringup PATTERN __pycache__ EXCLUDE)
install(FILES "${root}/src/flywheel_tools/plugin.xml" "${root}/src/flywheel_tools/flywheel.perspective"
  DESTINATION share/flywheel_tools)
foreach(package flywheel_control flywheel_sim flywheel_health flywheel_bringup flywheel_tools)
  install(FILES "${root}/src/${package}/package.xml" DESTINATION share/${package})
  install(FILES "${root}/src/${package}/resource/${package}" DESTINATION share/ament_index/resource_index/packages)
endforeach()

function(install_executable package name module)
  configure_file(executable.sh.in ${package}/${name} @ONLY)
  install(PROGRAMS "${CMAKE_CURRENT_BINARY_DIR}/${package}/${name}" DESTINATION lib/${package})
endfunction()

install_executable(flywheel_bringup planner flywheel_bringup.ros_launch.planner)
foreach(package flywheel_control flywheel_sim flywheel_health)
  # The same nodes as colcon installs.
  file(READ "${root}/src/${package}/setup.py" setup)
  string(REGEX MATCH "NODES = \\[([^]]*)" _ "${setup}")
  string(REGEX MATCHALL "[a-z_]+" nodes "${CMAKE_MATCH_1}")
  foreach(node IN LISTS nodes)
    install_executable(${package} ${node} ${package}.nodes.${node})
  endforeach()
endforeach()

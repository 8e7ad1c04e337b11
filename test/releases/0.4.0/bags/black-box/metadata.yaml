rosbag2_bagfile_information:
  version: 5
  storage_identifier: mcap
  starting_time:
    nanoseconds_since_epoch: 1798768362854341383
  duration:
    nanoseconds: 390000000
  message_count: 199
  topics_with_message_count:
  - topic_metadata:
      name: /black_box/imu/data
      type: sensor_msgs/msg/Imu
      serialization_format: cdr
      offered_qos_profiles: ''
    message_count: 79
  - topic_metadata:
      name: /black_box/rotor/state
      type: flywheel_msgs/msg/RotorState
      serialization_format: cdr
      offered_qos_profiles: ''
    message_count: 40
  - topic_metadata:
      name: /black_box/bearing/command
      type: flywheel_msgs/msg/BearingCommand
      serialization_format: cdr
      offered_qos_profiles: ''
    message_count: 40
  - topic_metadata:
      name: /black_box/bearing/status
      type: flywheel_msgs/msg/BearingStatus
      serialization_format: cdr
      offered_qos_profiles: ''
    message_count: 40
  compression_format: ''
  compression_mode: ''
  relative_file_paths:
  - black-box_0.mcap
  files:
  - path: black-box_0.mcap
    starting_time:
      nanoseconds_since_epoch: 1798768362854341383
    duration:
      nanoseconds: 390000000
    message_count: 199

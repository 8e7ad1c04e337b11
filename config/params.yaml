# The nodes' parameters, for `params_file:=` of any of our launch files. Copy it, and uncomment what you need.
# As it is, it changes nothing. docs/launch.md has the rules, of which these are the main ones:
#
# - A launch argument wins over this file, and this file over the default.
# - The launcher checks each value, and gives it to every node that needs it. So the rig is written only once.
# - A relative path starts in the working folder, as an argument's does.
# - For two flywheels in one file, write /front/flywheel/bearing_controller in place of /**/bearing_controller.

/**/bearing_controller:
  ros__parameters:
    use_sim_time: false  # Time comes from the messages' stamps, so no node needs /clock.

    # A shipped rig's name, or a rig file.
    # rig: reference

    # A state-space controller of your own, as .npz or .mat.
    # controller: mine.mat

    # Radial, axial and tilt P and D, to use in place of the scheduler's. Six zeros for the scheduler's.
    # They must be admissible at rest, and on a bench at every permitted speed.
    # fixed_gains: [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]

    # Hand imu/data to the loop, which uses it if the rig file confirms it. Off by default in a replay, and with imu:=link.
    # imu_feedforward: true

    # 0: gains and IMU samples apply on arrival. Otherwise this long after their stamp, up to 1 s. That needs an IMU
    # that is stamped in bench time. The simulator's default is 0.005, which makes a run repeatable.
    # gains_delay_s: 0.0

    # In a simulation: whether samples travel over the bench link (direct) or over topics.
    # loop: direct

    # On a bench: where the loop takes sensor frames, and where they come from.
    # listen: 192.0.2.1:47100
    # peer: 192.0.2.2:47101

    # On a bench: lift the rotor off once, without waiting for the levitate service.
    # levitate: false

    # On a bench: the core for the loop, or -1 for any.
    # cpu: -1

    # On a bench: the folder of the event log and fault bags, and their disk budget in MB.
    # black_box: ~/.local/state/flywheel
    # black_box_mb: 500.0

/**/imu_ingest:
  ros__parameters:
    use_sim_time: false

    # Where the IMU's x, y and z point, if not as in the rig file.
    # axes: forward,left,up

/**/mode_classifier:
  ros__parameters:
    use_sim_time: false

    # A folder from `flywheel train`. gain_scheduler gets the same.
    # models: models

/**/imu_driver:
  ros__parameters:
    use_sim_time: false

    # On a bench: the serial port of a WT901. It stands for imu:=DEVICE.
    # device: /dev/serial/by-id/NAME

/**/recorder:
  ros__parameters:
    use_sim_time: false

    # A new folder to record into. It stands for record:=FOLDER.
    # bag: drive-7

    # Its disk budget in MB, and whether to keep every one of the loop's samples. They stand for record_mb and record_all.
    # budget_mb: 10000.0
    # every_sample: false

/**/vehicle_sim:
  ros__parameters:
    use_sim_time: false

    # bump, turn, ramp, brake, tour, city, table, or a scenario file.
    # scenario: tour

/**/rotor_sim:
  ros__parameters:
    use_sim_time: false

    # In a replay: the rotor's speed, if not the nominal.
    # speed_rpm: 3000.0

# The health estimators run with health:=all, or some with health:=motor,battery.
/**/motor_health:
  ros__parameters:
    use_sim_time: false

    # A folder from `flywheel train --health`. The other estimators get the same.
    # models: health-models

    # On a bench: the file that keeps the motor's heat, if not one named after the rig.
    # state: motor.yaml

/**/battery_health:
  ros__parameters:
    use_sim_time: false

    # On a bench: the file that keeps what is learnt of the battery.
    # state: battery.yaml

/**/fatigue_health:
  ros__parameters:
    use_sim_time: false

    # On a bench: the file that keeps the mount's damage.
    # state: fatigue.yaml

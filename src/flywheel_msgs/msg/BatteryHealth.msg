# The bearings' backup battery.
std_msgs/Header header
float32 soc                # state of charge, 0 to 1
float32 predicted_voltage  # V of the pack, from the second before and the present current
float32 hold_time          # s for which it can keep the rotor up
float32 spin_down_time     # s that the rotor needs to reach its landing speed without the vehicle's supply

bool advisory          # the model was made for another cell
string[] out_of_range  # inputs beyond those of its training

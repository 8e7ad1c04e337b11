# Estimated temperatures, in degrees C: the hottest point of each part, or NaN where the model has none.
std_msgs/Header header
float32 rotor
float32 winding
float32 yoke
float32 bearing

string[] points  # the model's own outputs
float32[] temperatures

bool advisory          # the model was made for another motor, so it never lands the rotor
string[] out_of_range  # inputs beyond those of its training

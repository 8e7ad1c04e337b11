# The fatigue of the mount's critical point, over its whole life.
std_msgs/Header header
float64 damage              # by Miner's rule: 1 is the end of life
float64 distance            # m driven
float64 remaining_distance  # m, at the mean rate of damage so far; NaN until that is known
bool alarm

bool advisory          # the model was made for another mount
string[] out_of_range  # inputs beyond those of its training, since the last message

/* The rotor's speed, from the encoder's two signals checked against each other and against the motor's torque. */
#ifndef FLYWHEEL_SPEED_H
#define FLYWHEEL_SPEED_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    float estimate; /* rad/s, with its sign */
    float bound;    /* rad/s, above the speed even if the encoder has failed */
    bool measured;  /* the estimate follows one of the signals */
    bool by_angle;  /* and that is the angle */
    /* The present window. */
    bool started;
    uint32_t samples;
    float angle, turned, signalled;
} flywheel_speed;

void flywheel_speed_step(flywheel_speed *speed, float signal, float angle, bool spin_permit, bool amplifiers_on);

#endif

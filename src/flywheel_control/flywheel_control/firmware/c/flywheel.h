/* The bench's end of the link. It holds the rotor by itself whenever the loop's command is missing.
 *
 * Call flywheel_sample once a sample, and flywheel_receive for each datagram from the loop. Neither may interrupt the
 * other. All units are SI. The channels are upper x, upper y, lower x, lower y and axial.
 */
#ifndef FLYWHEEL_H
#define FLYWHEEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "flywheel_backup.h"
#include "flywheel_speed.h"

#define FLYWHEEL_SENSOR_BYTES 92u
#define FLYWHEEL_COMMAND_BYTES 32u

/* Flags of a sensor frame. */
#define FLYWHEEL_AMPLIFIERS_ON 1u
#define FLYWHEEL_HOUSING_MOTION_VALID 2u
#define FLYWHEEL_AMPLIFIER_FAULT 4u
#define FLYWHEEL_BACKUP_IN_CHARGE 8u
#define FLYWHEEL_HAS_CORE 16u

/* Flags of a command frame. */
#define FLYWHEEL_ENABLE_AMPLIFIERS 1u
#define FLYWHEEL_SPIN_PERMIT 2u

typedef struct {
    float displacement[5], current[5], speed, angle, specific_force[3], angular_rate[3];
    uint32_t flags; /* FLYWHEEL_HOUSING_MOTION_VALID, FLYWHEEL_AMPLIFIER_FAULT */
} flywheel_input;

typedef struct {
    float current[5];                     /* to apply now */
    uint32_t flags;                       /* FLYWHEEL_ENABLE_AMPLIFIERS, FLYWHEEL_SPIN_PERMIT */
    uint8_t frame[FLYWHEEL_SENSOR_BYTES]; /* to send to the loop */
} flywheel_output;

/* Its fields are the core's own. They are here so that you can allocate it statically. */
typedef struct flywheel_state {
    uint64_t samples;
    /* The last valid command. */
    float command[5];
    uint32_t command_flags;
    bool answered; /* the last frame has a valid command */
    /* Times are in samples. */
    uint32_t silence, landing_time, handback_time;
    bool amplifiers_on, spin_permit;
    bool overruled; /* the loop would have switched the amplifiers off under a spinning rotor */
    float mean_current[5];
    flywheel_speed speed;
    flywheel_backup backup;
} flywheel_state;

size_t flywheel_state_size(void);
void flywheel_init(flywheel_state *state);
void flywheel_receive(flywheel_state *state, const uint8_t *datagram, size_t length);
void flywheel_sample(flywheel_state *state, const flywheel_input *in, flywheel_output *out);

#endif

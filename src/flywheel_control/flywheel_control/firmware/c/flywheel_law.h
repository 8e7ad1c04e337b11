/* The rig's fallback control law, from the error of each group of axes to its force. */
#ifndef FLYWHEEL_LAW_H
#define FLYWHEEL_LAW_H

#include <stdbool.h>
#include <stdint.h>

#include "flywheel_math.h"
#include "flywheel_rig.h"

/* Tilt is the shaft's slope. The axial group uses only the real part. */
enum { FLYWHEEL_RADIAL, FLYWHEEL_TILT, FLYWHEEL_AXIAL, FLYWHEEL_GROUPS };

#ifdef RIG_OWN_STATES /* the user's own controller */

typedef struct {
    float signals[RIG_OWN_STATES + 5]; /* its state, then its inputs */
    int below;                         /* the table's speed */
    float fraction;                    /* of the way to the next */
    bool backwards;
} flywheel_law;

#else

typedef struct {
    flywheel_complex position, rate, integral, notch[RIG_NOTCHES][2];
} flywheel_pid;

typedef struct {
    flywheel_pid pid[FLYWHEEL_GROUPS];
#if RIG_STATES /* state feedback takes the PID's place for translation and tilt */
    flywheel_complex estimate[RIG_STATES], force[2];
    flywheel_complex a[RIG_ENTRIES], observer_gain[RIG_STATES][2], feedback[RIG_STATES][2]; /* for the present speed */
    unsigned next_refresh;
#endif
} flywheel_law;

#endif

void flywheel_law_init(flywheel_law *law);
void flywheel_law_reset(flywheel_law *law, const flywheel_complex position[]);
/* `mismatch` is the force that was applied, less the one that the last step asked for. */
void flywheel_law_track(flywheel_law *law, const flywheel_complex mismatch[]);
void flywheel_law_step(flywheel_law *law, float speed, const flywheel_complex position[],
                       const flywheel_complex error[], flywheel_complex force[]);

#endif

/* The user's state-space controller, in place of the designed law.
 *
 * Its matrix [[A - I, B], [C, D], [0, -L]] is stored by rows, for each speed. A - I keeps the digits of a slow pole. */
#include "flywheel_law.h"

#include <math.h>
#include <string.h>

#include "flywheel_gains.h"

enum { X, Y, Z, TILT_X, TILT_Y, AXES };

static const float weight[AXES] = RIG_WEIGHT;

/* Spinning backwards is the mirror image. */
static void to_axes(const flywheel_law *law, const flywheel_complex groups[], float factor, float axes[AXES])
{
    const float mirrored = law->backwards ? -factor : factor;
    axes[X] = factor * groups[FLYWHEEL_RADIAL].re;
    axes[Y] = mirrored * groups[FLYWHEEL_RADIAL].im;
    axes[Z] = factor * groups[FLYWHEEL_AXIAL].re;
    axes[TILT_X] = -mirrored * groups[FLYWHEEL_TILT].im;
    axes[TILT_Y] = factor * groups[FLYWHEEL_TILT].re;
}

static float row_times_signals(const flywheel_law *law, int row)
{
    const float *below = own_table[law->below], *above = own_table[law->below + (RIG_OWN_SPEEDS > 1)];
    float sum = 0.0f;
    for (unsigned entry = own_row_start[row]; entry < own_row_start[row + 1]; entry++) {
        const float slope = RIG_OWN_SPEEDS > 1 ? above[entry] - below[entry] : 0.0f;
        sum += (below[entry] + law->fraction * slope) * law->signals[own_column[entry]];
    }
    return sum;
}

static void schedule(flywheel_law *law, float speed)
{
    if (fabsf(speed) > 0.5f * RIG_LANDING_SPEED && (speed < 0.0f) != law->backwards) {
        memset(law->signals, 0, sizeof law->signals);
        law->backwards = speed < 0.0f;
    }
#if RIG_OWN_SPEEDS > 1
    for (law->below = 0; law->below + 2 < RIG_OWN_SPEEDS && fabsf(speed) > own_speeds[law->below + 1];)
        law->below++;
    const float place = (fabsf(speed) - own_speeds[law->below]) / (own_speeds[law->below + 1] - own_speeds[law->below]);
    law->fraction = 0.5f + flywheel_clamp(place - 0.5f, 0.5f);
#endif
}

void flywheel_law_init(flywheel_law *law)
{
    memset(law, 0, sizeof *law);
}

void flywheel_law_reset(flywheel_law *law, const flywheel_complex position[])
{
    (void)position;
    memset(law->signals, 0, sizeof law->signals);
}

/* This is also the anti-windup. */
void flywheel_law_track(flywheel_law *law, const flywheel_complex mismatch[])
{
    to_axes(law, mismatch, -1.0f, &law->signals[RIG_OWN_STATES]);
    for (int state = 0; state < RIG_OWN_STATES; state++)
        law->signals[state] += row_times_signals(law, RIG_OWN_STATES + AXES + state);
}

void flywheel_law_step(flywheel_law *law, float speed, const flywheel_complex position[],
                       const flywheel_complex error[], flywheel_complex force[])
{
    float result[RIG_OWN_STATES + AXES];
    (void)position;
    schedule(law, speed);
    to_axes(law, error, 1.0f, &law->signals[RIG_OWN_STATES]);
    for (int row = 0; row < RIG_OWN_STATES + AXES; row++)
        result[row] = row_times_signals(law, row);
    for (int state = 0; state < RIG_OWN_STATES; state++)
        law->signals[state] += result[state];

    const float *axes = &result[RIG_OWN_STATES], mirrored = law->backwards ? -1.0f : 1.0f;
    force[FLYWHEEL_RADIAL] = (flywheel_complex){weight[X] + axes[X], weight[Y] + mirrored * axes[Y]};
    force[FLYWHEEL_TILT] = (flywheel_complex){axes[TILT_Y], -mirrored * axes[TILT_X]};
    force[FLYWHEEL_AXIAL] = (flywheel_complex){weight[Z] + axes[Z], 0.0f};
}

#include "flywheel_speed.h"

#include <math.h>

#include "flywheel_math.h"
#include "flywheel_rig.h"

#define TURN 6.2831853f
#define WINDOW_SAMPLES ((uint32_t)(0.01f / RIG_PERIOD))
#define WINDOW ((float)WINDOW_SAMPLES * RIG_PERIOD)
#define LARGEST_CHANGE (1.5f * RIG_ACCELERATION * WINDOW)
#define SLACK (RIG_LANDING_SPEED / 4.0f + 2.0f * LARGEST_CHANGE) /* for a signal that lags */
#define FASTEST (2.0f * RIG_OVERSPEED)

/* False if either is NaN. */
static bool agree(float one, float other)
{
    return fabsf(one - other) <= SLACK + 0.03f * fabsf(other);
}

/* An angle that turns steadily is hard to fake, so it outranks the speed signal. Without it, the bound falls only as a
 * coasting rotor does. */
static void judge(flywheel_speed *speed, float by_angle, float by_signal, bool spin_permit, bool amplifiers_on)
{
    const bool confirmed = agree(by_signal, by_angle) && fabsf(by_angle) < FASTEST;
    const bool moves = fabsf(by_angle) > RIG_LANDING_SPEED / 2.0f;
    if (confirmed && (fabsf(by_angle) > fabsf(speed->estimate) || !amplifiers_on))
        speed->estimate = by_angle;
    speed->by_angle = agree(by_angle, speed->estimate) && (confirmed || moves);
    speed->measured = speed->by_angle || agree(by_signal, speed->estimate);
    if (speed->measured)
        speed->estimate += flywheel_clamp((speed->by_angle ? by_angle : by_signal) - speed->estimate, LARGEST_CHANGE);

    if (speed->by_angle)
        speed->bound = fabsf(speed->estimate);
    else if (spin_permit)
        speed->bound = flywheel_clamp(speed->bound + LARGEST_CHANGE, RIG_OVERSPEED);
    else if (amplifiers_on && speed->bound > RIG_COASTING * WINDOW)
        speed->bound -= RIG_COASTING * WINDOW;
    else
        speed->bound = 0.0f;
    speed->estimate = flywheel_clamp(speed->estimate, speed->bound);
}

void flywheel_speed_step(flywheel_speed *speed, float signal, float angle, bool spin_permit, bool amplifiers_on)
{
    if (speed->started) {
        const float step = angle - speed->angle;
        speed->turned += step - TURN * floorf(step / TURN + 0.5f);
        speed->signalled += signal;
        speed->samples++;
    } else { /* after a reset of the board, a spinning rotor cannot wait for a window */
        speed->started = true;
        speed->measured = fabsf(signal) < FASTEST;
        speed->estimate = speed->measured ? signal : 0.0f;
        speed->bound = fabsf(speed->estimate);
    }
    speed->angle = angle;
    if (speed->samples == WINDOW_SAMPLES) {
        judge(speed, speed->turned / WINDOW, speed->signalled / (float)WINDOW_SAMPLES, spin_permit, amplifiers_on);
        speed->turned = speed->signalled = 0.0f;
        speed->samples = 0;
    }
}

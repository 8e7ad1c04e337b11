#include "flywheel_law.h"

#include <math.h>
#include <string.h>

#include "flywheel_gains.h"

#define TRACKING_TIME 2e-3f /* s, in which the integral takes up a mismatch */
#define FIRST_PID (RIG_STATES ? FLYWHEEL_AXIAL : FLYWHEEL_RADIAL)

static const flywheel_complex zero = {0.0f, 0.0f};

/* The fraction of the top speed, at most 1. */
static float speed_fraction(float speed)
{
    return flywheel_clamp(fabsf(speed) / RIG_TOP_SPEED, 1.0f);
}

static flywheel_complex pid_step(flywheel_pid *pid, int group, float speed, flywheel_complex position,
                                 flywheel_complex error)
{
    const int band = (int)(speed_fraction(speed) * (RIG_BANDS - 0.001f));
    flywheel_complex gains[3]; /* P, I and D, with any cross-feedback */
    for (int term = 0; term < 3; term++)
        gains[term] = flywheel_for_direction(pid_gains[band][group - FIRST_PID][term], speed);

    const flywheel_complex change = flywheel_add(position, -1.0f, pid->position);
    pid->rate = flywheel_add(flywheel_scaled(1.0f - RIG_RATE_FILTER, pid->rate), RIG_RATE_FILTER / RIG_PERIOD, change);
    pid->position = position;
    pid->integral = flywheel_add_product(pid->integral, gains[1], flywheel_scaled(RIG_PERIOD, error));
    flywheel_complex force = flywheel_add_product(zero, gains[0], error);
    force = flywheel_add_product(force, gains[2], flywheel_scaled(-1.0f, pid->rate));

    for (int index = 0; index < RIG_NOTCHES; index++) { /* in transposed direct form II */
        const float *b = notch_numerator[group][index], *a = notch_denominator[group][index];
        flywheel_complex *memory = pid->notch[index];
        const flywheel_complex output = flywheel_add(memory[0], b[0], force);
        memory[0] = flywheel_add(flywheel_add(memory[1], b[1], force), -a[1], output);
        memory[1] = flywheel_add(flywheel_scaled(b[2], force), -a[2], output);
        force = output;
    }
    return flywheel_add(force, 1.0f, pid->integral);
}

#if RIG_STATES

static flywheel_complex between(flywheel_complex low, flywheel_complex high, float fraction, float speed)
{
    return flywheel_for_direction(flywheel_add(flywheel_scaled(1.0f - fraction, low), fraction, high), speed);
}

/* Speed changes slowly, so each sample brings only one state's part of the matrices up to date. */
static void refresh(flywheel_law *law, float speed)
{
    const unsigned row = law->next_refresh;
    const float fraction = speed_fraction(speed), place = fraction * (RIG_SPEED_POINTS - 1);
    const int point = fraction < 1.0f ? (int)place : RIG_SPEED_POINTS - 2;
    for (unsigned entry = a_row_start[row]; entry < a_row_start[row + 1]; entry++) {
        flywheel_complex value = a_polynomial[entry][RIG_POWERS - 1];
        for (int power = RIG_POWERS - 2; power >= 0; power--)
            value = flywheel_add(a_polynomial[entry][power], fraction, value);
        law->a[entry] = flywheel_for_direction(value, speed);
    }
    for (int group = 0; group < 2; group++) {
        const float beyond = place - (float)point;
        law->observer_gain[row][group] =
            between(l_table[point][row][group], l_table[point + 1][row][group], beyond, speed);
        law->feedback[row][group] = between(k_table[point][row][group], k_table[point + 1][row][group], beyond, speed);
    }
    law->next_refresh = (row + 1) % RIG_STATES;
}

/* x = A estimate + B force, with the last sample's estimate and the force that was in fact applied */
static void predict(const flywheel_law *law, flywheel_complex x[])
{
    for (int row = 0; row < RIG_STATES; row++) {
        flywheel_complex sum = flywheel_scaled(b_matrix[row][0], law->force[0]);
        sum = flywheel_add(sum, b_matrix[row][1], law->force[1]);
        for (unsigned entry = a_row_start[row]; entry < a_row_start[row + 1]; entry++)
            sum = flywheel_add_product(sum, law->a[entry], law->estimate[a_column[entry]]);
        x[row] = sum;
    }
}

/* estimate = x + L (y - C x),  force = -K estimate */
static void state_feedback_step(flywheel_law *law, const flywheel_complex error[], flywheel_complex force[])
{
    flywheel_complex x[RIG_STATES], innovation[2], feedback[2] = {zero, zero};
    predict(law, x);
    for (int group = 0; group < 2; group++) {
        innovation[group] = flywheel_scaled(-1.0f, error[group]);
        for (int row = 0; row < RIG_STATES; row++)
            innovation[group] = flywheel_add(innovation[group], -c_matrix[group][row], x[row]);
    }
    for (int row = 0; row < RIG_STATES; row++) {
        flywheel_complex estimate = x[row];
        for (int group = 0; group < 2; group++)
            estimate = flywheel_add_product(estimate, law->observer_gain[row][group], innovation[group]);
        for (int group = 0; group < 2; group++)
            feedback[group] = flywheel_add_product(feedback[group], law->feedback[row][group], estimate);
        law->estimate[row] = estimate;
    }
    for (int group = 0; group < 2; group++)
        force[group] = law->force[group] = flywheel_scaled(-1.0f, feedback[group]);
}

#endif

void flywheel_law_init(flywheel_law *law)
{
    memset(law, 0, sizeof *law);
#if RIG_STATES
    for (int row = 0; row < RIG_STATES; row++)
        refresh(law, 0.0f);
#endif
}

void flywheel_law_reset(flywheel_law *law, const flywheel_complex position[])
{
    memset(law->pid, 0, sizeof law->pid);
    for (int group = 0; group < FLYWHEEL_GROUPS; group++)
        law->pid[group].position = position[group];
#if RIG_STATES
    memset(law->estimate, 0, sizeof law->estimate);
    law->force[0] = law->force[1] = zero;
#endif
}

/* This is also the anti-windup. */
void flywheel_law_track(flywheel_law *law, const flywheel_complex mismatch[])
{
    for (int group = FIRST_PID; group < FLYWHEEL_GROUPS; group++)
        law->pid[group].integral = flywheel_add(law->pid[group].integral, RIG_PERIOD / TRACKING_TIME, mismatch[group]);
#if RIG_STATES
    for (int group = 0; group < 2; group++)
        law->force[group] = flywheel_add(law->force[group], 1.0f, mismatch[group]);
#endif
}

void flywheel_law_step(flywheel_law *law, float speed, const flywheel_complex position[],
                       const flywheel_complex error[], flywheel_complex force[])
{
    for (int group = FIRST_PID; group < FLYWHEEL_GROUPS; group++)
        force[group] = pid_step(&law->pid[group], group, speed, position[group], error[group]);
#if RIG_STATES
    refresh(law, speed);
    state_feedback_step(law, error, force);
#endif
}

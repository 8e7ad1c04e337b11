/* The link's frames, and who is in charge of the rotor. */
#include "flywheel.h"

#include <math.h>
#include <string.h>

#define FIELD_SHIFT 8 /* of the rig's identity in a sensor frame's flags, and of the lost sensors in a command's */

#define SAMPLES(seconds) ((uint32_t)((seconds) / RIG_PERIOD + 0.5f))
#define SPIN_DOWN_AFTER SAMPLES(2.0f)
#define LONGEST_HOLD SAMPLES(0.02f) /* of currents that no sensor guides */
#define LONGEST_HANDBACK SAMPLES(0.01f)
#define FADE_TIME SAMPLES(0.005f) /* the last part of a hand-back */
#define LANDING_TIME SAMPLES(0.6f)
#define MEAN_TIME 1e-3f /* s */
#define SLOW 0.9f       /* of the landing speed */

static const uint32_t sensors_in_direction[5] = {0x05, 0x0A, 0x05, 0x0A, 0x10}; /* of each channel, as bits */

static uint32_t get_u32(const uint8_t *bytes)
{
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

static uint8_t *put_u32(uint8_t *bytes, uint32_t value)
{
    bytes[0] = (uint8_t)value;
    bytes[1] = (uint8_t)(value >> 8);
    bytes[2] = (uint8_t)(value >> 16);
    bytes[3] = (uint8_t)(value >> 24);
    return bytes + 4;
}

static uint8_t *put_floats(uint8_t *bytes, const float *values, int count)
{
    for (int index = 0; index < count; index++) {
        uint32_t bits;
        memcpy(&bits, &values[index], sizeof bits);
        bytes = put_u32(bytes, bits);
    }
    return bytes;
}

static void write_frame(const flywheel_state *state, const flywheel_input *in, uint32_t flags, uint8_t *frame)
{
    const uint64_t time_ns = state->samples * RIG_PERIOD_NS;
    flags |= in->flags & (FLYWHEEL_HOUSING_MOTION_VALID | FLYWHEEL_AMPLIFIER_FAULT);
    memcpy(frame, "FWS1", 4);
    frame = put_u32(frame + 4, (uint32_t)state->samples);
    frame = put_u32(frame, (uint32_t)time_ns);
    frame = put_u32(frame, (uint32_t)(time_ns >> 32));
    frame = put_u32(frame, flags | FLYWHEEL_HAS_CORE | RIG_IDENTITY << FIELD_SHIFT);
    frame = put_floats(frame, in->displacement, 5);
    frame = put_floats(frame, in->current, 5);
    frame = put_floats(frame, &in->speed, 1);
    frame = put_floats(frame, &in->angle, 1);
    frame = put_floats(frame, in->specific_force, 3);
    put_floats(frame, in->angular_rate, 3);
}

size_t flywheel_state_size(void)
{
    return sizeof(flywheel_state);
}

void flywheel_init(flywheel_state *state)
{
    memset(state, 0, sizeof *state);
    flywheel_backup_init(&state->backup);
}

void flywheel_receive(flywheel_state *state, const uint8_t *datagram, size_t length)
{
    float current[5];
    if (length != FLYWHEEL_COMMAND_BYTES || memcmp(datagram, "FWC1", 4) != 0)
        return;
    if (state->answered) /* the loop answers a repeated frame with its recent mean */
        return;
    if (state->samples == 0 || get_u32(datagram + 4) != (uint32_t)(state->samples - 1))
        return;
    for (int channel = 0; channel < 5; channel++) {
        const uint32_t bits = get_u32(datagram + 12 + 4 * channel);
        memcpy(&current[channel], &bits, sizeof bits);
        if (channel >= RIG_CHANNELS)
            current[channel] = 0.0f;
        if (!(fabsf(current[channel]) <= RIG_MAX_CURRENT)) /* true for NaN */
            return;
    }
    memcpy(state->command, current, sizeof current);
    state->command_flags = get_u32(datagram + 8);
    state->answered = true;
}

/* `current` is the backup controller's, and becomes the one to apply.
 * After an outage the backup's currents fade out, which gives the loop time to learn the load from them. */
static void follow_loop(flywheel_state *state, float current[5])
{
    state->amplifiers_on = state->command_flags & FLYWHEEL_ENABLE_AMPLIFIERS;
    state->spin_permit = state->command_flags & FLYWHEEL_SPIN_PERMIT;
    state->overruled = false;
    state->landing_time = 0;
    if (state->handback_time > 0)
        state->handback_time--;
    const float fraction = flywheel_clamp((float)state->handback_time / (float)FADE_TIME, 1.0f);
    for (int channel = 0; channel < 5; channel++)
        current[channel] = state->command[channel] + fraction * (current[channel] - state->command[channel]);
}

/* Without the loop: levitate, and in the end spin down and land. */
static void take_charge(flywheel_state *state, bool must_levitate, bool in_trouble, float current[5])
{
    const bool abandoned = state->overruled || state->silence >= SPIN_DOWN_AFTER;
    const bool slow = state->speed.bound < SLOW * RIG_LANDING_SPEED;
    state->amplifiers_on |= must_levitate;
    state->spin_permit &= !(abandoned || in_trouble);
    state->landing_time = abandoned && slow && state->amplifiers_on ? state->landing_time + 1 : 0;
    if (state->handback_time < LONGEST_HANDBACK) /* it takes as long as the outage did */
        state->handback_time++;

    /* A rotor at rest on its backup bearings stays there. Nor can a direction be controlled on one of its sensors. */
    const bool resting = slow && state->backup.touching && !state->landing_time;
    const bool brief = state->silence <= LONGEST_HOLD && !state->overruled;
    for (int channel = 0; channel < RIG_CHANNELS; channel++) {
        if (resting || (brief && (state->backup.lost & sensors_in_direction[channel])))
            current[channel] = state->mean_current[channel];
    }
    if (resting)
        state->handback_time = 0;
    if (state->landing_time >= LANDING_TIME || (resting && state->silence > LONGEST_HOLD))
        state->amplifiers_on = state->overruled = false;
}

static bool is_unsafe_to_switch_off(const flywheel_state *state)
{
    const flywheel_speed *speed = &state->speed;
    const bool seen_clear = !state->backup.touching && !state->backup.lost; /* of the backup bearings */
    if (!speed->measured) /* a loop that knows better sets the rotor down before it switches off */
        return state->amplifiers_on && seen_clear && speed->bound > RIG_LANDING_SPEED;
    /* The speed signal alone lifts no rotor off its backup bearings. */
    return fabsf(speed->estimate) > RIG_LANDING_SPEED && (state->amplifiers_on || speed->by_angle || seen_clear);
}

static flywheel_aim aim(const flywheel_state *state, bool loop_in_charge)
{
    if (state->landing_time)
        return FLYWHEEL_AIM_AT_BACKUP_BEARINGS;
    if (state->speed.bound > RIG_LANDING_SPEED)
        return FLYWHEEL_AIM_AT_CENTRE;
    return loop_in_charge ? FLYWHEEL_AIM_AT_ROTOR : FLYWHEEL_KEEP_AIM; /* the loop may be lifting or landing it */
}

void flywheel_sample(flywheel_state *state, const flywheel_input *in, flywheel_output *out)
{
    flywheel_backup *backup = &state->backup;
    flywheel_speed *speed = &state->speed;
    flywheel_speed_step(speed, in->speed, in->angle, state->spin_permit, state->amplifiers_on);
    flywheel_backup_read(backup, in->displacement, state->command_flags >> FIELD_SHIFT);

    const bool must_levitate = is_unsafe_to_switch_off(state);
    const bool enables = state->command_flags & FLYWHEEL_ENABLE_AMPLIFIERS;
    state->overruled |= state->answered && !enables && must_levitate;
    state->silence = state->answered ? 0 : state->silence + (state->silence < SPIN_DOWN_AFTER);
    const bool loop_in_charge = state->answered && (enables || !state->overruled);

    memcpy(out->current, backup->current, sizeof out->current);
    const bool in_trouble = backup->touching || backup->lost || (in->flags & FLYWHEEL_AMPLIFIER_FAULT);
    if (loop_in_charge)
        follow_loop(state, out->current);
    else
        take_charge(state, must_levitate, in_trouble, out->current);

    if (state->amplifiers_on) {
        for (int channel = 0; channel < 5; channel++) /* a blend of two currents can round to beyond the limit */
            out->current[channel] = flywheel_clamp(out->current[channel], RIG_MAX_CURRENT);
        flywheel_backup_track(backup, out->current);
    } else {
        memset(out->current, 0, sizeof out->current);
        state->spin_permit = false;
        state->handback_time = 0;
        flywheel_backup_reset(backup);
    }
    flywheel_backup_step(backup, speed->estimate, aim(state, loop_in_charge));
    for (int channel = 0; channel < 5; channel++) {
        const float change = out->current[channel] - state->mean_current[channel];
        state->mean_current[channel] += RIG_PERIOD / MEAN_TIME * change;
    }

    const bool too_fast = fabsf(speed->estimate) > RIG_OVERSPEED || fabsf(in->speed) > RIG_OVERSPEED;
    const bool backup_acts = state->amplifiers_on && (!loop_in_charge || state->handback_time);
    out->flags = state->amplifiers_on ? FLYWHEEL_ENABLE_AMPLIFIERS : 0;
    out->flags |= state->spin_permit && !too_fast ? FLYWHEEL_SPIN_PERMIT : 0;
    write_frame(state, in,
                (state->amplifiers_on ? FLYWHEEL_AMPLIFIERS_ON : 0) | (backup_acts ? FLYWHEEL_BACKUP_IN_CHARGE : 0),
                out->frame);
    state->samples++;
    state->answered = false;
}

#include "flywheel_backup.h"

#include <math.h>
#include <string.h>

#define REACH 4.0f          /* clearances, beyond which a reading cannot be the rotor */
#define TOUCHING 0.8f       /* of the clearance */
#define LANDING_REACH 1.01f /* of the clearance: just into contact */
#define FURTHEST 0.8f       /* of the air gap; beyond it the force would have no bound */
#define ABSURD_FORCE 1e15f  /* N */
#define LEAST_PULL 1e3f     /* N/m, for a bearing without negative stiffness */
/* Time constants, in s. */
#define FOLLOWING_TIME 2e-3f
#define CENTRING_TIME 0.01f
#define LANDING_TIME 0.1f
#define LOAD_TIME 0.05f

static const float centre[5] = RIG_SENSOR_CENTRE, clearance[5] = RIG_CLEARANCE;
static const float kx[5] = RIG_KX, ki[5] = RIG_KI, bias[5] = RIG_BIAS, air_gap[5] = RIG_AIR_GAP;

/* A biased bearing is two opposed magnets. These are their forces per square of current. */
static void magnet_gains(int channel, float displacement, float *pulls, float *opposes)
{
    const float fraction = flywheel_clamp(displacement / air_gap[channel], FURTHEST);
    *pulls = ki[channel] / (4.0f * bias[channel] * (1.0f - fraction) * (1.0f - fraction));
    *opposes = ki[channel] / (4.0f * bias[channel] * (1.0f + fraction) * (1.0f + fraction));
}

static float force_of(int channel, float displacement, float current)
{
    float pulls, opposes;
    if (bias[channel] == 0.0f)
        return kx[channel] * displacement + ki[channel] * current;
    magnet_gains(channel, displacement, &pulls, &opposes);
    const float more = bias[channel] + current, less = bias[channel] - current;
    return (more > 0.0f ? pulls * more * more : 0.0f) - (less > 0.0f ? opposes * less * less : 0.0f);
}

static float current_for(int channel, float displacement, float force)
{
    const float b = bias[channel];
    float pulls, opposes;
    if (b == 0.0f)
        return (force - kx[channel] * displacement) / ki[channel];
    magnet_gains(channel, displacement, &pulls, &opposes);
    if (force > 4.0f * b * b * pulls) /* the other magnet is off */
        return sqrtf(force / pulls) - b;
    if (force < -4.0f * b * b * opposes)
        return b - sqrtf(-force / opposes);
    const float half_slope = b * (pulls + opposes), rest = force - (pulls - opposes) * b * b;
    return rest / (half_slope + sqrtf(half_slope * half_slope + (pulls - opposes) * rest));
}

/* From each channel's value to the groups', with weights for the upper and the lower plane. */
static void to_groups(const float channels[5], const float weights[2][2], flywheel_complex groups[])
{
    const flywheel_complex upper = {channels[0], channels[1]}, lower = {channels[2], channels[3]};
    for (int group = 0; group < 2; group++)
        groups[group] = flywheel_add(flywheel_scaled(weights[group][0], upper), weights[group][1], lower);
    groups[FLYWHEEL_AXIAL] = (flywheel_complex){channels[4], 0.0f};
}

static void to_channels(const flywheel_complex groups[], const float weights[2][2], float channels[5])
{
    for (int plane = 0; plane < 2; plane++) {
        const flywheel_complex radial = flywheel_scaled(weights[plane][0], groups[FLYWHEEL_RADIAL]);
        const flywheel_complex value = flywheel_add(radial, weights[plane][1], groups[FLYWHEEL_TILT]);
        channels[2 * plane] = value.re;
        channels[2 * plane + 1] = value.im;
    }
    channels[4] = groups[FLYWHEEL_AXIAL].re;
}

static const float position_from_sensors[2][2] = RIG_POSITION_FROM_SENSORS;
static const float bearings_from_position[2][2] = RIG_BEARINGS_FROM_POSITION;
static const float force_from_bearings[2][2] = RIG_FORCE_FROM_BEARINGS;
static const float bearings_from_force[2][2] = RIG_BEARINGS_FROM_FORCE;

static float square(float x, float y)
{
    return x * x + y * y;
}

static bool is_lost(const flywheel_backup *backup, int channel)
{
    return (backup->lost >> channel) & 1u;
}

void flywheel_backup_init(flywheel_backup *backup)
{
    memset(backup, 0, sizeof *backup);
    flywheel_law_init(&backup->law);
}

/* For a lost sensor, the other plane's reading or the centre: neither winds the controller up. */
void flywheel_backup_read(flywheel_backup *backup, const float readings[5], uint32_t known_lost)
{
    float believed[5] = {0.0f}, at[5];
    backup->lost = known_lost & ((1u << RIG_CHANNELS) - 1);
    for (int channel = 0; channel < RIG_CHANNELS; channel++)
        if (!(fabsf(readings[channel] - centre[channel]) <= REACH * clearance[channel])) /* true for NaN */
            backup->lost |= 1u << channel;
    for (int channel = 0; channel < RIG_CHANNELS; channel++) {
        const int source = is_lost(backup, channel) && channel < 4 ? (channel + 2) % 4 : channel;
        if (!is_lost(backup, source))
            believed[channel] = readings[source] - centre[source];
    }
    to_groups(believed, position_from_sensors, backup->position);
    to_channels(backup->position, bearings_from_position, at);
    backup->touching = false;
    for (int x = 0; x < 5; x += 2) /* the upper plane, the lower and the axial channel */
        backup->touching |= square(at[x], x < 4 ? at[x + 1] : 0.0f) > square(TOUCHING * clearance[x], 0.0f);
}

void flywheel_backup_track(flywheel_backup *backup, const float applied[5])
{
    float force[5], mismatch[5];
    flywheel_complex by_group[FLYWHEEL_GROUPS];
    for (int channel = 0; channel < 5; channel++) {
        force[channel] = force_of(channel, backup->displacement[channel], applied[channel]);
        mismatch[channel] = force[channel] - backup->force[channel];
        backup->coil_current[channel] += RIG_AMPLIFIER_FILTER * (applied[channel] - backup->coil_current[channel]);
    }
    to_groups(mismatch, force_from_bearings, by_group);
    flywheel_law_track(&backup->law, by_group);
    to_groups(force, force_from_bearings, by_group);
    for (int group = 0; group < FLYWHEEL_GROUPS; group++) {
        const flywheel_complex change = flywheel_add(by_group[group], -1.0f, backup->load[group]);
        backup->load[group] = flywheel_add(backup->load[group], RIG_PERIOD / LOAD_TIME, change);
    }
}

void flywheel_backup_reset(flywheel_backup *backup)
{
    memcpy(backup->reference, backup->position, sizeof backup->reference);
    memset(backup->coil_current, 0, sizeof backup->coil_current);
    flywheel_law_reset(&backup->law, backup->position);
}

/* Where the load presses the rotor, so that it lies still once the currents are off. The magnets' pull on a rotor that
 * has left the centre keeps it going the same way. */
static flywheel_complex resting_place(const flywheel_backup *backup, int group)
{
    const float radial = clearance[0] < clearance[2] ? clearance[0] : clearance[2];
    const float axial = RIG_CHANNELS == 5 ? clearance[4] : 0.0f;
    const float reach = group == FLYWHEEL_RADIAL ? radial : group == FLYWHEEL_AXIAL ? axial : 0.0f;
    const float pull = kx[group == FLYWHEEL_AXIAL ? 4 : 0] + LEAST_PULL;
    flywheel_complex way = flywheel_add(flywheel_scaled(-1.0f, backup->load[group]), pull, backup->reference[group]);
    way.re += 1e-6f; /* so that there always is one */
    return flywheel_scaled(LANDING_REACH * reach / sqrtf(square(way.re, way.im) + 1e-20f), way);
}

static void move_reference(flywheel_backup *backup, int group, flywheel_aim aim)
{
    flywheel_complex target = {0.0f, 0.0f};
    float time = CENTRING_TIME;
    if (aim == FLYWHEEL_AIM_AT_ROTOR) {
        target = backup->position[group];
        time = FOLLOWING_TIME;
    } else if (aim == FLYWHEEL_AIM_AT_BACKUP_BEARINGS) {
        target = resting_place(backup, group);
        time = LANDING_TIME;
    }
    const flywheel_complex distance = flywheel_add(target, -1.0f, backup->reference[group]);
    if (square(distance.re, distance.im) < 1e-24f) /* subnormal numbers are slow on some processors */
        backup->reference[group] = target;
    else if (aim != FLYWHEEL_KEEP_AIM)
        backup->reference[group] = flywheel_add(backup->reference[group], RIG_PERIOD / time, distance);
}

static bool has_diverged(const float force[5])
{
    float sum = 0.0f;
    for (int channel = 0; channel < 5; channel++)
        sum += fabsf(force[channel]);
    return !(sum < ABSURD_FORCE); /* true for NaN */
}

void flywheel_backup_step(flywheel_backup *backup, float speed, flywheel_aim aim)
{
    flywheel_complex error[FLYWHEEL_GROUPS], force[FLYWHEEL_GROUPS];
    for (int group = 0; group < FLYWHEEL_GROUPS; group++) {
        move_reference(backup, group, aim);
        error[group] = flywheel_add(backup->reference[group], -1.0f, backup->position[group]);
    }
    flywheel_law_step(&backup->law, speed, backup->position, error, force);
    to_channels(backup->position, bearings_from_position, backup->displacement);
    to_channels(force, bearings_from_force, backup->force);
    if (has_diverged(backup->force)) { /* start afresh, or tracking would feed that force back for ever */
        flywheel_law_reset(&backup->law, backup->position);
        memset(backup->force, 0, sizeof backup->force);
    }
    for (int channel = 0; channel < RIG_CHANNELS; channel++) {
        /* This cancels the negative stiffness. A larger step would need more than the amplifier's voltage. */
        const float wanted = current_for(channel, backup->displacement[channel], backup->force[channel]);
        const float step = flywheel_clamp(wanted - backup->coil_current[channel], RIG_LARGEST_STEP);
        backup->current[channel] = flywheel_clamp(backup->coil_current[channel] + step, RIG_MAX_CURRENT);
    }
}

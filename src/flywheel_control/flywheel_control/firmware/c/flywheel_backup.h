/* The backup controller: from the sensors' readings, through the control law, to the currents for the next sample. */
#ifndef FLYWHEEL_BACKUP_H
#define FLYWHEEL_BACKUP_H

#include <stdbool.h>
#include <stdint.h>

#include "flywheel_law.h"

/* Where the reference moves. */
typedef enum {
    FLYWHEEL_KEEP_AIM,
    FLYWHEEL_AIM_AT_ROTOR,
    FLYWHEEL_AIM_AT_CENTRE,
    FLYWHEEL_AIM_AT_BACKUP_BEARINGS
} flywheel_aim;

typedef struct {
    float current[5]; /* for the next sample */
    uint32_t lost;    /* sensors, one bit for each */
    bool touching;    /* the backup bearings, or nearly */
    /* By group. */
    flywheel_complex position[FLYWHEEL_GROUPS], reference[FLYWHEEL_GROUPS], load[FLYWHEEL_GROUPS];
    /* By channel: at the last step, the displacement in the bearing and the force that was asked for. */
    float displacement[5], force[5];
    float coil_current[5]; /* as expected from the amplifier's lag */
    flywheel_law law;
} flywheel_backup;

void flywheel_backup_init(flywheel_backup *backup);
/* In each sample: read, then either track the currents that are applied or reset, then step. */
void flywheel_backup_read(flywheel_backup *backup, const float readings[5], uint32_t known_lost);
void flywheel_backup_track(flywheel_backup *backup, const float applied[5]);
void flywheel_backup_reset(flywheel_backup *backup);
void flywheel_backup_step(flywheel_backup *backup, float speed, flywheel_aim aim);

#endif

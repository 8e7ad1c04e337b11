/* BOARD: what you write for your hardware. None of these functions may wait. */
#ifndef BOARD_H
#define BOARD_H

#include "flywheel.h"

/* With the amplifiers off, set up the hardware. Then have sample_interrupt run every RIG_PERIOD_NS. */
void board_start(void);
void sample_interrupt(void); /* in main.c */

/* CONVERTERS, in the interrupt: fill in every field, in SI units. */
void board_read_converters(flywheel_input *in);

/* AMPLIFIERS, in the interrupt. Without FLYWHEEL_ENABLE_AMPLIFIERS switch them off. Without FLYWHEEL_SPIN_PERMIT brake
 * the rotor. */
void board_drive(const float current[5], uint32_t flags);

/* UDP, in the main loop. Receive gives the number of bytes copied, or 0 if no datagram from the loop is waiting. */
size_t board_receive(uint8_t *datagram, size_t capacity);
void board_send(const uint8_t *datagram, size_t length);

/* After a fault of the processor: reset it at once, since the core catches a rotor that it finds spinning. */
void board_fault(void);

#endif

/* The core runs in the sample interrupt, and the network in the main loop, where it cannot hold a sample up. */
#include <string.h>

#include "board.h"
#include "flywheel.h"

static flywheel_state core;
static flywheel_output output;
static volatile bool has_frame;

/* A sample that comes due between these two runs straight after the second. */
static void mask_interrupts(void)
{
    __asm__ volatile("cpsid i" ::: "memory");
}

static void unmask_interrupts(void)
{
    __asm__ volatile("cpsie i" ::: "memory");
}

void sample_interrupt(void)
{
    flywheel_input input;
    board_read_converters(&input);
    flywheel_sample(&core, &input, &output);
    board_drive(output.current, output.flags);
    has_frame = true;
}

static void pass_command(void)
{
    uint8_t datagram[FLYWHEEL_COMMAND_BYTES + 1]; /* so that a longer one is not cut down to a command */
    const size_t length = board_receive(datagram, sizeof datagram);
    if (length == 0)
        return;
    mask_interrupts(); /* flywheel_sample must not interrupt flywheel_receive */
    flywheel_receive(&core, datagram, length);
    unmask_interrupts();
}

static void send_frame(void)
{
    uint8_t frame[FLYWHEEL_SENSOR_BYTES];
    mask_interrupts(); /* or the frame could be part one sample's and part the next's */
    memcpy(frame, output.frame, sizeof frame);
    has_frame = false;
    unmask_interrupts();
    board_send(frame, sizeof frame);
}

int main(void)
{
    flywheel_init(&core);
    board_start();
    for (;;) {
        pass_command();
        if (has_frame)
            send_frame();
    }
}

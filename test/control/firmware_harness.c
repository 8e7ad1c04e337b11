/* Plays standard input to the firmware core, and aborts if an output is unsafe. It also serves AFL++ as it is.
 *
 * The messages are those of firmware/cortex-m7/board_qemu.c, but any bytes will do. A first byte above 1 asks for that
 * many samples of a rotor that turns steadily, so that a fuzzer's short inputs reach the core's timeouts.
 */
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "flywheel.h"

static void receive(flywheel_state *state, const uint8_t *bytes, size_t length)
{
    uint8_t *exact = malloc(length); /* so that the sanitizer sees a read beyond its end */
    memcpy(exact, bytes, length);
    flywheel_receive(state, exact, length);
    free(exact);
}

static void sample(flywheel_state *state, const flywheel_input *in)
{
    flywheel_output out;
    memset(&out, 0xFF, sizeof out);
    flywheel_sample(state, in, &out);
    const bool is_on = out.flags & FLYWHEEL_ENABLE_AMPLIFIERS;
    for (int channel = 0; channel < 5; channel++)
        assert(fabsf(out.current[channel]) <= (is_on && channel < RIG_CHANNELS ? RIG_MAX_CURRENT : 0.0f));
    assert(is_on ? out.flags <= (FLYWHEEL_ENABLE_AMPLIFIERS | FLYWHEEL_SPIN_PERMIT) : out.flags == 0);
    assert(!(out.flags & FLYWHEEL_SPIN_PERMIT && fabsf(in->speed) > RIG_OVERSPEED));
    assert(fabsf(state->speed.estimate) <= 3.0f * RIG_OVERSPEED);
}

int main(void)
{
    flywheel_state *state = malloc(flywheel_state_size());
    flywheel_input in = {0};
    uint8_t header[2], content[255];
    unsigned long samples = 0;
    flywheel_init(state);
    while (fread(header, 1, 2, stdin) == 2 && fread(content, 1, header[1], stdin) == header[1]) {
        if (header[0] == 0)
            receive(state, content, header[1]);
        else
            memcpy(&in, content, header[1] < sizeof in ? header[1] : sizeof in);
        for (int count = 0; count < header[0]; count++, samples++) {
            sample(state, &in);
            in.angle = fmodf(in.angle + in.speed * RIG_PERIOD, 6.2831853f);
        }
    }
    free(state);
    printf("%lu\n", samples);
    return 0;
}

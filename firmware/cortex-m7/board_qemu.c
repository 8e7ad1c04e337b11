/* The board for QEMU's mps2-an500. A simulator on QEMU's standard input and output stands in for the hardware.
 *
 * It sends messages: a byte that is 0 for a datagram and 1 for a sample, a byte of length, and then the datagram or a
 * flywheel_input. Each sample raises the interrupt, and is answered with a `report`.
 */
#include <string.h>

#include "board.h"

#define ICSR (*(volatile uint32_t *)0xE000ED04u)
#define PEND_SYSTICK (1u << 26)
#define TIMER ((volatile uint32_t *)0x40000000u) /* counts down at 25 MHz */
#define PAINT 0xA5C3F00Du                        /* on the stack that has never been used */

enum { CONTROL, VALUE, RELOAD };                                      /* the timer's registers */
enum { SYS_OPEN = 1, SYS_WRITE = 5, SYS_READ = 6, SYS_EXIT = 0x18 }; /* semihosting calls */
enum { MODE_READ = 0, MODE_WRITE = 4, EXIT_FAULT = 0x20023, EXIT_DONE = 0x20026 };

extern uint32_t stack_bottom[], stack_top[]; /* from link.ld */

static uint32_t from_host, to_host, timed_since;
static bool is_timing;
static uint8_t message[255];
static struct {
    flywheel_output output;
    uint32_t ticks;       /* in this sample and the datagrams before it, outside this file */
    uint32_t stack_bytes; /* the most so far */
} report;

static uint32_t semihost(uint32_t call, uintptr_t argument)
{
    register uint32_t r0 __asm__("r0") = call;
    register uintptr_t r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

static uint32_t open_console(uint32_t mode)
{
    const uintptr_t arguments[] = {(uintptr_t)":tt", mode, 3};
    return semihost(SYS_OPEN, (uintptr_t)arguments);
}

/* Ends the emulation once the simulator has gone. */
static void transfer(uint32_t call, uint32_t file, void *bytes, size_t length)
{
    for (size_t left = length; left > 0;) {
        const uintptr_t arguments[] = {file, (uintptr_t)bytes + length - left, left};
        const size_t still_left = semihost(call, (uintptr_t)arguments);
        if (still_left >= left)
            semihost(SYS_EXIT, EXIT_DONE);
        left = still_left;
    }
}

static void start_timing(void)
{
    is_timing = true;
    timed_since = TIMER[VALUE];
}

static void stop_timing(void)
{
    if (is_timing)
        report.ticks += timed_since - TIMER[VALUE];
    is_timing = false;
}

void board_start(void)
{
    uint32_t *stack_pointer;
    __asm__ volatile("mov %0, sp" : "=r"(stack_pointer));
    for (volatile uint32_t *word = stack_bottom; word < stack_pointer; word++)
        *word = PAINT;
    from_host = open_console(MODE_READ);
    to_host = open_console(MODE_WRITE);
    TIMER[RELOAD] = TIMER[VALUE] = UINT32_MAX;
    TIMER[CONTROL] = 1;
}

void board_read_converters(flywheel_input *in)
{
    memcpy(in, message, sizeof *in);
    start_timing();
}

void board_drive(const float current[5], uint32_t flags)
{
    stop_timing();
    memcpy(report.output.current, current, sizeof report.output.current);
    report.output.flags = flags;
}

/* Unlike a real board's, it waits: the simulator owns the clock. */
size_t board_receive(uint8_t *datagram, size_t capacity)
{
    uint8_t header[2] = {0};
    stop_timing();
    transfer(SYS_READ, from_host, header, sizeof header);
    transfer(SYS_READ, from_host, message, header[1]);
    if (header[0]) {
        ICSR = PEND_SYSTICK;
        __asm__ volatile("dsb\n isb" ::: "memory");
        return 0;
    }
    const size_t length = header[1] < capacity ? header[1] : capacity;
    memcpy(datagram, message, length);
    start_timing();
    return length;
}

void board_send(const uint8_t *datagram, size_t length)
{
    const uint32_t *deepest = stack_bottom;
    while (*deepest == PAINT)
        deepest++;
    report.stack_bytes = (uintptr_t)stack_top - (uintptr_t)deepest;
    memcpy(report.output.frame, datagram, length);
    transfer(SYS_WRITE, to_host, &report, sizeof report);
    report.ticks = 0;
}

void board_fault(void)
{
    semihost(SYS_EXIT, EXIT_FAULT);
}

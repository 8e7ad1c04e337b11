/* From reset to main. Your chip's own start-up code can take its place. */
#include <stdint.h>

#include "board.h"

#define CPACR (*(volatile uint32_t *)0xE000ED88u)
#define FPU_ACCESS (0xFu << 20)

extern uint32_t stack_top[], data_in_flash[], data_start[], data_end[], bss_start[], bss_end[]; /* from link.ld */

int main(void);

void reset(void)
{
    CPACR |= FPU_ACCESS;
    __asm__ volatile("dsb\n isb" ::: "memory");
    const uint32_t *initial = data_in_flash;
    for (uint32_t *word = data_start; word < data_end; word++)
        *word = *initial++;
    for (uint32_t *word = bss_start; word < bss_end; word++)
        *word = 0;
    main();
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*reset)(void), (*faults[5])(void), (*unused[8])(void), (*systick)(void);
} vectors = {
    .stack = stack_top,
    .reset = reset,
    .faults = {board_fault, board_fault, board_fault, board_fault, board_fault},
    .systick = sample_interrupt, /* BOARD: or the vector of your converters' end of conversion */
};

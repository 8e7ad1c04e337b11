/* BOARD: your chip's memory. These addresses suit QEMU's mps2-an500. */
MEMORY
{
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 2M
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 32K
}

ENTRY(reset)

SECTIONS
{
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH

    /* The stack comes first, so that an overflow cannot run into the core's state. */
    .stack (NOLOAD) : { stack_bottom = .; . += 4K; stack_top = .; } > RAM
    .data : ALIGN(4) { data_start = .; *(.data*) . = ALIGN(4); data_end = .; } > RAM AT > FLASH
    .bss (NOLOAD) : ALIGN(4) { bss_start = .; *(.bss*) *(COMMON) . = ALIGN(4); bss_end = .; } > RAM
    data_in_flash = LOADADDR(.data);
}

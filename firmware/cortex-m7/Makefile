# flywheel firmware --rig RIG --out DIR
# make CORE=DIR [BOARD=board_mine.c] [BUILD=DIR]
ifndef CORE
$(error set CORE to the folder that `flywheel firmware` wrote)
endif
BOARD ?= board_qemu.c
BUILD ?= $(CORE)/build
CROSS ?= arm-none-eabi-

TARGET := -mcpu=cortex-m7 -mthumb -mfpu=fpv5-sp-d16 -mfloat-abi=hard
WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wdouble-promotion -Werror
# sqrtf and each multiply-add become one instruction. Never add -ffast-math, which removes the checks for NaN.
OPTIONS := -std=c99 -O2 -g -fno-math-errno -ffp-contract=fast -ffunction-sections -fdata-sections
LINKING := -T link.ld -nostartfiles -Wl,--gc-sections,--fatal-warnings
SOURCES := startup.c main.c $(BOARD) $(wildcard $(CORE)/*.c)

# It takes a second, and is always built again so that no image can be another board's or rig's.
.PHONY: $(BUILD)/flywheel.elf
$(BUILD)/flywheel.elf:
	mkdir -p $(BUILD)
	$(CROSS)gcc $(TARGET) $(WARNINGS) $(OPTIONS) -I. -I$(CORE) $(SOURCES) $(LINKING) -lm -o $@
	$(CROSS)size $@

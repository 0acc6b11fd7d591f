# Lua as firmware for a Cortex-M0, on newlib and libgcc. LUA is the folder of Lua's sources.
HERE := $(dir $(MAKEFILE_LIST))
GCC := arm-none-eabi-gcc -mcpu=cortex-m0 -mthumb
CFLAGS := --target=thumbv6m-none-eabi -mcpu=cortex-m0 -Os -g -fdebug-compilation-dir=. -ffunction-sections \
	-fdata-sections -fshort-enums -isystem /usr/include/newlib -I$(LUA) $(LTO)
LIBRARIES := -L$(dir $(shell $(GCC) -print-file-name=libc.a)) -L$(dir $(shell $(GCC) -print-libgcc-file-name)) \
	-lm -lc -lnosys -lgcc
OBJECTS := start.o $(filter-out lua.o luac.o,$(notdir $(patsubst %.c,%.o,$(wildcard $(LUA)/*.c))))
VPATH := $(HERE) $(LUA)

firmware.elf: $(OBJECTS)
	$(CC) $(CFLAGS) -nostdlib -fuse-ld=lld -T $(HERE)flash.ld -Wl,--gc-sections $^ $(LIBRARIES) -o $@

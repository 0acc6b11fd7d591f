MEMORY {
  FLASH (rx) : ORIGIN = 0, LENGTH = 512K
  RAM (rwx) : ORIGIN = 0x20000000, LENGTH = 128K
}
ENTRY(reset)
SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text .text.*) *(.rodata .rodata.*) } > FLASH
  .ARM.exidx : { *(.ARM.exidx*) } > FLASH
  .data : { data_start = .; *(.data .data.*) data_end = .; } > RAM AT > FLASH
  data_image = LOADADDR(.data);
  .bss : { bss_start = .; *(.bss .bss.* COMMON) end = .; } > RAM
  stack_top = ORIGIN(RAM) + LENGTH(RAM);
}

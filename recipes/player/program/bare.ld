/* Each part has pages of its own, since qemu is slow to write to one that holds code or a device.
 * The gaps are in no segment, so a simulator spends no time on them. Segments end at a multiple of
 * 64 bytes, since FireSim's loader can lose the last bytes of any other. */
ENTRY(_start)

PHDRS {
    code PT_LOAD FLAGS(5);
    data PT_LOAD FLAGS(6);
    htif PT_LOAD FLAGS(6);
    image PT_LOAD FLAGS(6); /* the packer rewrites the last */
}

SECTIONS {
    . = 0x80000000;
    .text : { *(.text.start) *(.text .text.* .rodata .rodata.* .srodata .srodata.*) . = ALIGN(64); } :code
    . = ALIGN(4096);
    .data : { QUAD(0) *(.data .data.* .sdata .sdata.* .sbss .sbss.* .bss .bss.*) . = ALIGN(64); } :data
    . = ALIGN(. + 2048, 4096);
    trap_stack_top = .;
    .htif : { *(.htif) . = ALIGN(64); } :htif
    . = ALIGN(4096);
    .image (NOLOAD) : { image = .; . += 8; } :image
    /DISCARD/ : { *(.comment .note.* .eh_frame) }
}

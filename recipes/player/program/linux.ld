/* The address is low, since a high entry marks a program for bare metal. Pages may have 64 KB. Old
 * kernels give zeroed memory only to the last segment, so the player's own is in the file. */
ENTRY(_start)

PHDRS {
    code PT_LOAD FILEHDR PHDRS FLAGS(5);
    data PT_LOAD FLAGS(6);
    image PT_LOAD FLAGS(6); /* the packer rewrites the last */
    stack PT_GNU_STACK FLAGS(6);
}

SECTIONS {
    . = 0x10000000 + SIZEOF_HEADERS;
    .text : { *(.text .text.* .rodata .rodata.* .srodata .srodata.*) } :code
    . += 0x10000;
    .data : { QUAD(0) *(.data .data.* .got .got.* .sdata .sdata.* .sbss .sbss.* .bss .bss.*) } :data
    . = ALIGN(0x10000);
    .image (NOLOAD) : { image = .; . += 8; } :image
    /DISCARD/ : { *(.comment .note.* .eh_frame) }
}

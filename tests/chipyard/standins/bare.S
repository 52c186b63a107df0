/* Prints the file TEXT through the host interface, then exits with CODE, or hangs if that is -1. */
    .globl _start, tohost, fromhost
_start:
    lla t0, text
    lla t1, tohost
next:
    lbu t2, 0(t0)
    beqz t2, done
    li t3, 0x0101 << 48
    or t2, t2, t3
    sd t2, 0(t1)
1:  ld t2, 0(t1)
    bnez t2, 1b
    addi t0, t0, 1
    j next
done:
#if CODE >= 0
    li t2, CODE << 1 | 1
    sd t2, 0(t1)
#endif
1:  wfi
    j 1b

    .balign 4096
tohost:
    .dword 0
    .size tohost, 8
fromhost:
    .dword 0
    .size fromhost, 8
    .balign 4096
text:
    .incbin TEXT
    .byte 0

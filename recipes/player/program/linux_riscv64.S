/* What linux.c cannot say in C, for RISC-V. */

#define VLENB 0xC22

    .option arch, +zicsr

    .text
    .globl _start
_start:
    mv a0, sp
    tail linux_start

    .globl linux_play_on
linux_play_on:
    mv sp, a1
    tail play

    .globl linux_call
linux_call:
    mv a7, a6
    ecall
    ret

/* Kernels since 6.6 keep the cycle counter from programs. */
    .globl linux_ticks
linux_ticks:
    rdtime a0
    ret

    .globl platform_vector_bits
platform_vector_bits:
    csrr a0, VLENB
    slli a0, a0, 3
    ret

/* What linux.c cannot say in C, for 64-bit Arm. */

/* IREE's run-time flushes denormals, so results would otherwise differ from its own. */
#define FLUSH_DENORMALS (1 << 24)
#define FLUSH_HALF_DENORMALS (1 << 19)

    .text
    .balign 4
    .globl _start
_start:
    mrs x0, fpcr
    orr x0, x0, FLUSH_DENORMALS
    orr x0, x0, FLUSH_HALF_DENORMALS
    msr fpcr, x0
    mov x0, sp
    bl linux_start

    .globl linux_play_on
linux_play_on:
    mov sp, x1
    bl play

    .globl linux_call
linux_call:
    mov x8, x6
    svc 0
    ret

    .globl linux_ticks
linux_ticks:
    isb
    mrs x0, cntvct_el0
    ret

    .globl platform_vector_bits
platform_vector_bits:
    mov x0, 0
    ret

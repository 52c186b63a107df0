/* What linux.c cannot say in C, for x86-64. */

#define FLUSH_DENORMALS 0x8040 /* as IREE's run-time does, whose results would otherwise differ */
#define CALL_SIGRETURN 15

    .text
    .globl _start
_start:
    mov %rsp, %rdi
    sub $16, %rsp
    stmxcsr (%rsp)
    orl $(FLUSH_DENORMALS), (%rsp)
    ldmxcsr (%rsp)
    call linux_start

    .globl linux_play_on
linux_play_on:
    mov %rsi, %rsp
    call play

    .globl linux_call
linux_call:
    mov %rcx, %r10
    mov 8(%rsp), %rax
    syscall
    ret

    .globl linux_restore
linux_restore:
    mov $(CALL_SIGRETURN), %eax
    syscall

    .globl linux_ticks
linux_ticks:
    lfence
    rdtsc
    shl $32, %rdx
    or %rdx, %rax
    ret

    .globl platform_vector_bits
platform_vector_bits:
    xor %eax, %eax
    ret

/* Start-up, traps and the counter on bare metal. The counter is mcycle minus gp, so whatever adds
 * its own cost to gp is not counted. Neither compiled code nor a dispatch uses that register. */

#define STATUS_UNITS_ON 0x1E600 /* vectors, floats and an accelerator */
#define STATUS_INTERRUPTS 8
#define ENABLE_TIMER 0x80
#define TIMER_NOW 0x200BFF8
#define TIMER_ALARM 0x2004000
#define FCSR 0x003
#define VLENB 0xC22

    .option arch, +zicsr

/* Until the next of these, a trap goes on at the label, which is aligned to 4. */
.macro on_trap label
    lla t0, \label
    csrw mtvec, t0
.endm

/* Loads or stores what C may change, but for t0 and t1, in a frame of 18 words. */
.macro each_register operation
    .set offset, 24
    .irp register, ra, t2, t3, t4, t5, t6, a0, a1, a2, a3, a4, a5, a6, a7
    \operation \register, offset(sp)
    .set offset, offset + 8
    .endr
.endm

/* Takes off the counter: all since `began` was read, these 4 instructions, and `others`. */
.macro uncount began, others
    csrr t1, mcycle
    sub t1, t1, \began
    add gp, gp, t1
    addi gp, gp, 4 + \others
.endm

    .section .text.start, "ax"
    .globl _start
_start:
    csrw mie, zero
    csrr t0, mhartid
    bnez t0, park
    csrr gp, mcycle
    li t0, STATUS_UNITS_ON
    csrs mstatus, t0

    on_trap 1f /* a design may have no floats */
    csrw FCSR, zero
    .balign 4
1:  on_trap 2f /* or no timer */
    li a0, 0
    li t0, TIMER_NOW
    ld t1, (t0)
    li t0, TIMER_ALARM
    li t1, -1
    sd t1, (t0)
    ld t2, (t0)
    bne t1, t2, 2f
    li a0, 1
    .balign 4
2:  on_trap trap

    lla t0, trap_stack_top
    csrw mscratch, t0
    ld sp, image
    tail bare_start

park:
    wfi
    j park

    .text
    .balign 4
trap:
    csrrw sp, mscratch, sp
    addi sp, sp, -144
    sd t0, 0(sp)
    csrr t0, mcycle
    sd t1, 8(sp)
    sd t0, 16(sp)
    each_register sd
    csrr a0, mcause
    csrr a1, mtval
    csrr a2, mepc
    call bare_trap
    each_register ld
    ld t0, 16(sp)
    uncount t0, 3 + 5 /* those before the first reading, and those below */
    ld t0, 0(sp)
    ld t1, 8(sp)
    addi sp, sp, 144
    csrrw sp, mscratch, sp
    mret

    .globl platform_uncounted
platform_uncounted:
    bnez a0, 1f
    ret
1:  csrrw t2, mie, zero
    csrr t0, mcycle
    addi sp, sp, -32
    sd ra, 0(sp)
    sd t0, 8(sp)
    sd t2, 16(sp)
    mv t1, a0
    mv a0, a1
    jalr t1
    ld ra, 0(sp)
    ld t0, 8(sp)
    ld t2, 16(sp)
    addi sp, sp, 32
    uncount t0, 2 /* the two that change mie */
    csrw mie, t2
    ret

/* The timer must not change gp between the reading and the subtraction. */
    .globl platform_count
platform_count:
    csrrw t0, mie, zero
    csrr a0, mcycle
    sub a0, a0, gp
    csrw mie, t0
    ret

    .globl platform_vector_bits
platform_vector_bits:
    csrr a0, VLENB
    slli a0, a0, 3
    ret

/* No hardware divides in one cycle. */
    .globl bare_try_counters
bare_try_counters:
    li t2, -1
    li t3, 3
    csrr t0, mcycle
    csrr t1, minstret
    divu t2, t2, t3
    divu t2, t2, t3
    add t2, t2, t3
    csrr a0, mcycle
    csrr a1, minstret
    sub a0, a0, t0
    sub a1, a1, t1
    ret

    .globl bare_enable_timer
bare_enable_timer:
    li t0, ENABLE_TIMER
    csrw mie, t0
    csrsi mstatus, STATUS_INTERRUPTS
    ret

/* qemu knows a request by these three instructions, at full length and within one page. */
    .balign 16
    .option push
    .option norvc
    .globl bare_semihost
bare_semihost:
    slli zero, zero, 0x1f
    ebreak
    srai zero, zero, 7
    ret
    .option pop

/* Simulators find these by name, and qemu wants their sizes. */
    .section .htif, "aw"
    .balign 64
    .globl tohost, fromhost
tohost:
    .dword 0
    .size tohost, 8
    .balign 64
fromhost:
    .dword 0
    .size fromhost, 8

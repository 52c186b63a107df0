/* What a script that merlinfs staged prints on a Linux guest's console, around its commands. */
#pragma once

#define GUEST_BEGIN "merlinfs: begin"
#define GUEST_NEXT "merlinfs: next" /* between two commands of one run */
#define GUEST_END "merlinfs: end"   /* followed by the exit status */

/* A captured output comes in base64 between these, so that the kernel's messages can be told from
 * it. The second is followed by its number within the run, from 0, and by its SHA-256. */
#define GUEST_OUTPUT "merlinfs: output"
#define GUEST_OUTPUT_END "merlinfs: that was output"

/* In bytes. A simulated UART takes minutes for that much. */
#define GUEST_OUTPUT_LIMIT (4 << 20)

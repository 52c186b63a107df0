/* What a script that merlinfs staged prints on a Linux guest's console, around its commands. */
#pragma once

#define GUEST_MARK "merlinfs: " /* begins each of these lines */

#define GUEST_BEGIN GUEST_MARK "begin"
#define GUEST_NEXT GUEST_MARK "next" /* between two commands of one run */
#define GUEST_END GUEST_MARK "end"   /* followed by the exit status */

/* A captured output comes in base64 between these, so that the kernel's messages can be told from
 * it. The second is followed by its number within the run, from 0, and by its SHA-256. */
#define GUEST_OUTPUT GUEST_MARK "output"
#define GUEST_OUTPUT_END GUEST_MARK "that was output"

/* Likewise a file that a command has written. Files are numbered apart from outputs. */
#define GUEST_FILE GUEST_MARK "file"
#define GUEST_FILE_END GUEST_MARK "that was file"

/* Follows a process, with its maximum resident size, as in `5120 KiB`. */
#define GUEST_PEAK GUEST_MARK "peak memory"

/* Comes instead of files that pass the limit, and is followed by their size. */
#define GUEST_TOO_LARGE GUEST_MARK "too many bytes:"

/* In bytes, of one output, or of all the files of a run. A simulated UART takes minutes for that
 * much. */
#define GUEST_OUTPUT_LIMIT (4 << 20)

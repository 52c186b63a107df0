/* Keeps a runner alive while jobs are unfinished. A worker connects to the runner, which starts one
 * if needed, and blocks until it has gone. Then the mount looks for unfinished jobs again. */
#pragma once

/* Call it whenever there may be a new unfinished job. */
void keep_runner(void);

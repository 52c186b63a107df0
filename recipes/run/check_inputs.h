/* Inputs for --check. On a tensor of ones, code that reads the wrong element is still right. */
#pragma once

#include "recipes/run/run.h"

/* The same flags, with each made-up tensor of floats or narrow integers read from a file of
 * varied values, which becomes an artifact. They are the same in every run. The plan owns it. */
Words check_inputs_vary(Step *step, const Run *run, Words call, GError **error);

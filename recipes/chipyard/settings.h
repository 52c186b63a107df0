/* The config of the backend that has the Chipyard's recipe. What these give is the Chipyard's. */
#pragma once

#include "recipes/chipyard/chipyard.h"

const char *chipyard_setting(Chipyard *cy, const char *key); /* or NULL */
const char *chipyard_target(Chipyard *cy);                   /* or NULL */

/* The old path of core/git/history.h. */
#include "core/git/history.h"

/* What the kernel says about this machine. */
#pragma once

#include "core/base/base.h"

const char *system_boot_id(void);
int system_cores(void);      /* that this process may run on */
int system_all_cores(void);  /* that it could run on, if its CPU set were not narrowed */
int64_t system_memory(void); /* bytes that this process's cgroup, or the machine, has */
char *system_arch(void);
char *system_cpu_name(void);
char *system_cpu_identity(void); /* all that a compiler can learn of the CPU */

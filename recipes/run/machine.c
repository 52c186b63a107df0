#include "recipes/run/machine.h"

void machine_init(Plan *plan, Machine *machine, const char *name, unsigned can)
{
    *machine = (Machine){
        .name = name,
        .can = can,
        .hardware = plan_own(plan, hardware_new(), hardware_free),
        .load = NAN,
        .packing.platform = can & CAN_RUN_LINUX ? PLATFORM_LINUX : PLATFORM_BARE_METAL,
    };
}

bool machine_check_code(Machine *machine, const char *what, Isa needs, GError **error)
{
    if (machine->check_code)
        return machine->check_code(machine, what, needs, error);
    return isa_check(what, needs, machine->name, machine->isa, error);
}

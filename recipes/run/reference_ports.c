#include "recipes/run/reference_ports.h"

static bool check_order(const GPtrArray *own, const GPtrArray *of_reference, const char *kind,
                        GError **error)
{
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (Port, port, own)
        g_hash_table_insert(by_name, port->name, port);
    FOR_EACH (const Port, port, of_reference) {
        const Port *paired = own->pdata[port_index];
        if (!streq(paired->name, port->name) && g_hash_table_contains(by_name, port->name))
            return fail(error, EINVAL,
                        "the %ss of --reference are in another order: it has %.100s where the "
                        "model has %.100s; export both alike, or give the outputs with --expect",
                        kind, port->name, paired->name);
    }
    return true;
}

bool reference_ports_check(const Function *own, const Function *of_reference, GError **error)
{
    return check_order(own->inputs, of_reference->inputs, "input", error) &&
           check_order(own->outputs, of_reference->outputs, "output", error);
}

void reference_ports_take_sizes(const Function *own, Function *of_reference)
{
    FOR_EACH (Port, port, of_reference->inputs) {
        const Port *built = own->inputs->pdata[port_index];
        for (int axis = 0; built->type.rank == port->type.rank && axis < port->type.rank; axis++)
            if (port->type.dims[axis] == DYNAMIC)
                port->type.dims[axis] = built->type.dims[axis];
    }
}

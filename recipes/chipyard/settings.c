#include "recipes/chipyard/settings.h"

#include "recipes/run/backend.h"

static const Json *read_config(Chipyard *cy)
{
    return chipyard_own_json(cy, config_load(cy->ws, cy->name));
}

const char *chipyard_setting(Chipyard *cy, const char *key)
{
    return json_get_text(read_config(cy), key);
}

const char *chipyard_target(Chipyard *cy)
{
    return backend_target_in(read_config(cy), cy->recipe);
}

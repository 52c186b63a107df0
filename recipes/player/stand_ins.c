#include "recipes/player/stand_ins.h"

#include "recipes/player/code/loaded.h"

/* It shares all that suiting leaves alone. */
typedef struct {
    Executable executable;
    Loaded loaded;
} Copy;

static Copy *copy_new(const Executable *original)
{
    const Loaded *loaded = original->loaded;
    Copy *copy = g_new(Copy, 1);
    *copy = (Copy){.executable = *original, .loaded = *loaded};
    copy->executable.loaded = &copy->loaded;
    copy->loaded.memory = g_byte_array_new();
    g_byte_array_append(copy->loaded.memory, loaded->memory->data, loaded->memory->len);
    copy->loaded.truncations = g_array_copy(loaded->truncations);
    return copy;
}

static void copy_free(void *data)
{
    Copy *copy = data;
    g_byte_array_unref(copy->loaded.memory);
    g_array_unref(copy->loaded.truncations);
    g_free(copy);
}

StandIns *stand_ins_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, copy_free);
}

static bool suit_tasks(StandIns *stand_ins, const GPtrArray *tasks, GError **error)
{
    FOR_EACH (const Task, task, tasks) {
        if (task->kind != TASK_DISPATCH ||
            !executable_trips_old_qemu(stand_in_for(stand_ins, task->executable)))
            continue;
        Copy *copy = copy_new(task->executable);
        g_hash_table_insert(stand_ins, task->executable, copy);
        if (!executable_suit_old_qemu(&copy->executable, error))
            return false;
    }
    return true;
}

bool stand_ins_suit_old_qemu(StandIns *stand_ins, const Schedule *schedule, GError **error)
{
    return suit_tasks(stand_ins, schedule->start_up, error) &&
           suit_tasks(stand_ins, schedule->call, error);
}

bool stand_ins_are_used(const StandIns *stand_ins)
{
    return g_hash_table_size((StandIns *)stand_ins) > 0;
}

const Executable *stand_in_for(const StandIns *stand_ins, const Executable *executable)
{
    const Copy *copy = g_hash_table_lookup((StandIns *)stand_ins, executable);
    return copy ? &copy->executable : executable;
}

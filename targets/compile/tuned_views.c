/* `tuned/` in the tree. */
#include "core/base/files.h"
#include "core/base/text.h"
#include "targets/compile/tuned.h"

static void add_row(List *rows, const Winner *winner)
{
    g_autofree char *name = g_path_get_basename(winner->path);
    g_autofree char *shapes = list_join(winner->shapes, ",");
    g_autoptr(List) cells = list_new();
    FOR_EACH_WORD (cell, WORDS(name, winner->model, *shapes ? shapes : "-", winner->backend,
                               winner->target, winner->hw ? winner->hw : "-", winner->compiler,
                               winner->gain ? winner->gain : "-"))
        g_ptr_array_add(cells, text_one_line(cell, LINE_LIMIT));
    g_ptr_array_add(rows, list_join(cells, "\t"));
}

static bool show_list(const Args *args, GString *out, GError **error)
{
    g_autoptr(GPtrArray) winners = winners_load(args->ws, "", error);
    if (!winners)
        return false;
    g_autoptr(List) rows =
        list_of(WORDS("FILE\tMODEL\tSHAPES\tBACKEND\tTARGET\tHW\tCOMPILER\tGAIN"));
    FOR_EACH (const Winner, winner, winners)
        add_row(rows, winner);
    text_table(out, rows);
    return true;
}

static List *winner_sources(const Args *args)
{
    List *sources = list_new();
    g_ptr_array_add(sources, path_join(args->ws->root, WINNERS));
    return sources;
}

static List *list_winners(const Args *args)
{
    g_autofree char *directory = path_join(args->ws->root, WINNERS);
    g_autoptr(List) stems = directory_list(directory, WINNER_SUFFIX);
    List *names = list_new();
    FOR_EACH (const char, stem, stems)
        list_addf(names, "%s" WINNER_SUFFIX, stem);
    return names;
}

static char *winner_file(const Args *args)
{
    return path_join(args->ws->root, WINNERS, arg_text(args, "winner"));
}

static const Operation operations[] = {
    {"tuned list", "List the winners that `tune` has saved", WINNERS "/list", OP_DEFAULT,
     .answer = show_list},
    {0},
};

static const View views[] = {
    {WINNERS, "What `tune` has found, and `--tuned` applies"},
    {WINNERS "/{winner}", "The compiler, flags, device and threads for one model on one backend",
     .file = winner_file},
    {0},
};

static const Collection collections[] = {{"winner", list_winners, .sources = winner_sources}, {0}};

const Subject tuned_subject = {
    .operations = operations, .views = views, .collections = collections};

#include "recipes/results/job_profile.h"

#include "core/base/text.h"
#include "core/job/job.h"
#include "recipes/results/index.h"
#include "recipes/results/profile.h"

#define NO_PROFILE "no profile; `run BACKEND MODEL --dispatches` measures one"

/* Children come after their parent, so a damaged record cannot lead in a circle. */
static List *result_names(const Job *top)
{
    List *names = list_of(top->record.results);
    g_autoptr(GPtrArray) jobs = g_ptr_array_new_with_free_func((GDestroyNotify)job_free);
    for (guint next = 0; next <= jobs->len; next++) {
        const Job *parent = next ? jobs->pdata[next - 1] : top;
        for (size_t i = 0; i < parent->record.children.count; i++) {
            JobId id = parent->record.children.ids[i];
            Job *child = id > parent->id ? job_load(top->ws, id, NULL) : NULL;
            if (!child)
                continue;
            g_ptr_array_add(jobs, child);
            list_add_all(names, child->record.results);
        }
    }
    return names;
}

static void append_title(GString *out, const Result *result, const char *name)
{
    g_autofree char *title = g_strdup_printf("%s %s (results/%s)", result->model,
                                             result->variant ? result->variant : "default", name);
    g_autofree char *line = text_one_line(title, LINE_LIMIT);
    g_string_append_printf(out, "%s\n", line);
}

static void append_result(GString *out, const Workspace *ws, const char *name, bool has_title)
{
    g_autofree char *path = results_path(ws, name);
    g_autoptr(Json) stored = json_read_file(path, NULL);
    g_autoptr(Result) result = result_from_json(stored);
    if (!result->model) {
        text_pairf(out, "#", "results/%s is gone, or cannot be read", name);
        return;
    }
    if (has_title)
        append_title(out, result, name);
    size_t length = out->len;
    profile_append(out, result, 0);
    if (out->len == length)
        text_pair(out, "#", NO_PROFILE);
}

bool job_profile_show(const Args *args, GString *out, GError **error)
{
    g_autoptr(Job) job = job_find(args->ws, arg_text(args, "job"), error);
    if (!job)
        return false;
    g_autoptr(List) names = result_names(job);
    FOR_EACH (const char, name, names) {
        if (name_index)
            g_string_append_c(out, '\n');
        append_result(out, args->ws, name, names->len > 1);
    }
    if (!job_has_ended(job))
        text_pair(out, "#", "the job has not ended");
    else if (!names->len)
        text_pair(out, "#", NO_PROFILE);
    return true;
}

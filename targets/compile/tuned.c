#include "targets/compile/tuned.h"

#include "core/base/files.h"
#include "core/base/text.h"
#include "core/hash/hash.h"
#include "targets/compile/dim_option.h"

typedef struct {
    Plan *plan;
    const WinnerWish *wish;
    Model model;
    const char *name; /* of the source, as a winner has it */
    const char *target;
    const char *hw;
} Lookup;

static bool has_content(const Lookup *lookup, const Winner *winner)
{
    Hash hash;
    return hash_file(lookup->model.source, &hash, NULL) && streq(hash.hex, winner->model_sha256);
}

/* A colleague may keep the same file elsewhere. */
static bool is_of_copy(const Lookup *lookup, const Winner *winner)
{
    g_autofree char *stem = model_stem(winner->model);
    return streq(stem, lookup->model.stem) && has_content(lookup, winner);
}

static GPtrArray *winners_of_model(const Lookup *lookup, const GPtrArray *all)
{
    GPtrArray *found = plan_own(lookup->plan, g_ptr_array_new(), g_ptr_array_unref);
    FOR_EACH (Winner, winner, all)
        if (streq(winner->model, lookup->name) || is_of_copy(lookup, winner))
            g_ptr_array_add(found, winner);
    return found;
}

static bool fits(const Lookup *lookup, const Winner *winner)
{
    const WinnerWish *wish = lookup->wish;
    FOR_EACH_WORD (dim, wish->dims)
        if (!list_has(winner->dims, dim))
            return false;
    if (wish->function && winner->function && !streq(wish->function, winner->function))
        return false;
    return streq(winner->target, lookup->target) && streq(winner->hw, lookup->hw);
}

static int rank_of(const Lookup *lookup, const Winner *winner)
{
    if (streq(winner->backend, lookup->wish->backend))
        return 2;
    return winner->is_emulated ? 0 : 1;
}

static bool is_better(const Lookup *lookup, const Winner *winner, const Winner *other)
{
    int lead = rank_of(lookup, winner) - rank_of(lookup, other);
    return lead > 0 || (lead == 0 && g_strcmp0(winner->time, other->time) > 0);
}

/* A line for each, with the options that would choose it. */
static const char *list_options(Plan *plan, const GPtrArray *winners)
{
    g_autoptr(List) lines = list_new();
    FOR_EACH (const Winner, winner, winners) {
        g_autoptr(List) words = list_of(WORDS("--target", winner->target));
        if (winner->hw)
            list_add_all(words, WORDS("--hw", winner->hw));
        FOR_EACH (const char, dim, winner->dims)
            list_add_all(words, WORDS("--dim", dim));
        g_autofree char *line = text_join_words(list_words(words));
        list_addf(lines, "\n  %s", line);
    }
    list_sort(lines);
    return plan_own(plan, list_join(lines, ""), g_free);
}

static void explain_lack(const Lookup *lookup, const GPtrArray *winners, GError **error)
{
    if (winners->len)
        fail(error, ENOENT,
             "%s has no winner for this target, hw, function and shapes; find one with `tune`, or "
             "take one that it has:%s",
             lookup->name, list_options(lookup->plan, winners));
    else
        fail(error, ENOENT, "%s has no winner; find one with `merlinfs tune %s %s`", lookup->name,
             lookup->wish->backend ? lookup->wish->backend : "BACKEND", lookup->name);
}

static const Winner *choose(const Lookup *lookup, const GPtrArray *winners, GError **error)
{
    const Winner *best = NULL;
    FOR_EACH (const Winner, winner, winners) {
        if (!fits(lookup, winner))
            continue;
        if (best && !g_strv_equal(list_words(best->dims), list_words(winner->dims))) {
            fail(error, EINVAL, "%s has winners for several shapes; choose one:%s", lookup->name,
                 list_options(lookup->plan, winners));
            return NULL;
        }
        if (!best || is_better(lookup, winner, best))
            best = winner;
    }
    if (!best)
        explain_lack(lookup, winners, error);
    return best;
}

static bool check_compiler(const Lookup *lookup, const Args *args, const Winner *winner,
                           GError **error)
{
    const Workspace *ws = lookup->plan->ws;
    const char *file = workspace_short_path(ws, winner->path);
    const char *named = arg_text(args, "build-dir");
    if (named && !streq(named, winner->compiler))
        return fail(error, EINVAL, "%s is for the compiler %s; leave out --build-dir or --tuned",
                    file, winner->compiler);
    g_autoptr(Tool) compiler = tool_find(ws, IREE_COMPILE, winner->compiler, false, NULL);
    if (compiler)
        return true;
    if (g_str_has_prefix(winner->compiler, STOCK_PREFIX))
        return fail(error, ENOENT,
                    "%s needs the compiler %s; run `merlinfs setup iree --iree-version %s`, or "
                    "tune again",
                    file, winner->compiler, winner->compiler + strlen(STOCK_PREFIX));
    return fail(error, ENOENT, "%s needs the compiler %s; build that, or tune again", file,
                winner->compiler);
}

static void note_choice(const Lookup *lookup, const Winner *winner)
{
    Plan *plan = lookup->plan;
    g_autofree char *dims = list_join(winner->dims, " ");
    plan_note(plan, "tuned on %s%s%s: %s", winner->backend, *dims ? " for " : "", dims,
              workspace_short_path(plan->ws, winner->path));
    bool is_old = g_str_has_prefix(winner->compiler, STOCK_PREFIX) &&
                  strverscmp(winner->compiler, STOCK_PREFIX DEFAULT_RELEASE) < 0;
    if (is_old && !lookup->wish->backend)
        plan_note(plan,
                  "%s may miscompile a model in one compile and not in the next; `run --tuned "
                  "--check` checks this one",
                  winner->compiler);
    if (plan->mode != PLAN_CHECK && !has_content(lookup, winner))
        plan_note(plan,
                  "warning: %s has changed since it was tuned, so these flags may no longer be "
                  "right or the fastest; tune it again",
                  lookup->name);
}

const Winner *tuned_find(Plan *plan, const CompileRequest *request, const WinnerWish *wish,
                         GError **error)
{
    const Args *args = request->args;
    if (arg_given(args, "base-flag")) {
        fail_syntax(error, "--tuned and --base-flag each replace the target's flags; give one");
        return NULL;
    }
    Lookup lookup = {.plan = plan, .wish = wish, .target = request->target};
    lookup.model = model_name(plan, arg_text(args, "model"), false);
    lookup.name = workspace_original_path(plan->ws, lookup.model.source);
    g_autoptr(Target) target = target_load(plan->ws, request->target, error);
    if (!target || !target_choose_hw(target, arg_text(args, "hw"), &lookup.hw, error) ||
        !model_check(&lookup.model, arg_text(args, "model"), error))
        return NULL;
    GPtrArray *all = winners_load(plan->ws, lookup.model.stem, error);
    if (!all)
        return NULL;
    plan_own(plan, all, g_ptr_array_unref);
    const Winner *winner = choose(&lookup, winners_of_model(&lookup, all), error);
    if (!winner || !check_compiler(&lookup, args, winner, error))
        return NULL;
    note_choice(&lookup, winner);
    return winner;
}

bool tuned_apply_to_compile(Plan *plan, CompileRequest *request, GError **error)
{
    g_autoptr(List) dims = dim_settings_read(request->dims, error);
    if (!dims)
        return false;
    request->winner = tuned_find(plan, request, &(WinnerWish){.dims = list_words(dims)}, error);
    if (!request->winner)
        return false;
    bool can_fix_dims = compile_request_onnx(plan, request) != NULL;
    request->dims = can_fix_dims ? list_words(request->winner->dims) : NULL;
    return true;
}

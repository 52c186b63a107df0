#include "recipes/tune/conclusion.h"

#include "core/base/files.h"
#include "core/base/text.h"
#include "core/plan/step.h"
#include "core/store/objects.h"
#include "recipes/results/publish.h"
#include "recipes/results/search_summary.h"
#include "recipes/run/call.h"
#include "recipes/run/variant.h"
#include "recipes/tune/strategy.h"

#define BEST_MODULE "best.vmfb"
#define FLAGS_FILE "flags"

Winner *conclusion_blank_winner(const Tuning *tuning)
{
    const Run *run = tuning->run;
    Winner *winner = winner_new();
    winner->model =
        g_strdup(workspace_original_path(tuning->plan->ws, run->compilation->model.source));
    winner->function = g_strdup(tuning->call->function_name);
    list_add_all(winner->dims, list_words(tuning->call->dims));
    list_sort(winner->dims);
    winner->target = g_strdup(run->target);
    winner->hw = g_strdup(run->hw);
    winner->backend = g_strdup(run->backend->name);
    return winner;
}

static const char *gain_in_words(const Search *search, const Decision *decision)
{
    Plan *plan = search->trials.step->plan;
    const Candidate *start = search_start(search);
    if (!decision->gain)
        return plan_string(plan, "unknown, since the start has no timing: %s",
                           fate_names[start ? start->fate : FATE_OPEN]);
    if (decision->gain == 1)
        return decision->seemed_faster ? "none beyond the noise" : "none";
    return plan_string(plan, "%.3gx, from %s to %s%s", decision->gain,
                       search_show_cost(search, decision->cost_of_start),
                       search_show_cost(search, decision->cost),
                       decision->is_confirmed ? "" : " (not confirmed in turns)");
}

static bool save_winner(const Search *search, const Decision *decision, GError **error)
{
    const Tuning *tuning = search->trials.tuning;
    const Candidate *candidate = decision->winner;
    const Result *result = candidate->result;
    g_autoptr(Winner) winner = conclusion_blank_winner(tuning);
    g_autoptr(List) choices = point_settings(tuning->space, &candidate->point);
    winner->model_sha256 = g_strdup(result->model_sha256);
    list_add_all(winner->shapes, list_words(result->shapes));
    winner->hardware =
        g_strdup(result->hardware.cpu ? result->hardware.cpu : result->hardware.name);
    winner->is_emulated = search_counts_exactly(search);
    winner->time = text_time(g_get_real_time());
    winner->gain = g_strdup(gain_in_words(search, decision));
    winner->compiler =
        g_strdup(point_value(tuning->space, &candidate->point, CHOICE_COMPILER)->name);
    list_add_all(winner->flags, list_words(result->flags));
    winner->device = g_strdup(result->device);
    winner->threads = result->threads == NO_NUMBER ? 0 : (int)result->threads;
    list_add_all(winner->choices, list_words(choices));
    if (!winner_save(tuning->plan->ws, winner, error))
        return false;
    Step *step = search->trials.step;
    step_fact(step, "saved", winner->path);
    step_log(step, "saved %s", workspace_short_path(tuning->plan->ws, winner->path));
    return true;
}

/* LLVM parts a file of flags at blanks, and takes a backslash before any character. */
static char *flags_file_text(const List *flags)
{
    GString *text = g_string_new(NULL);
    FOR_EACH (const char, flag, flags) {
        for (const char *at = flag; *at; at++) {
            if (g_ascii_isspace(*at) || strchr("\\'\"", *at))
                g_string_append_c(text, '\\');
            g_string_append_c(text, *at);
        }
        g_string_append_c(text, '\n');
    }
    return g_string_free(text, FALSE);
}

static bool add_artifacts(Step *step, const Candidate *winner, GError **error)
{
    g_autofree char *flags = flags_file_text(winner->result->flags);
    if (!artifact_add_file(step, BEST_MODULE, winner->module, false, NULL, error) ||
        !artifact_add_text(step, FLAGS_FILE, flags, error))
        return false;
    g_autofree char *path = artifact_path(step->plan->job, BEST_MODULE);
    step_fact(step, "output", path);
    return true;
}

static void add_effect(SearchSummary *summary, const Search *search, const Candidate *winner,
                       int choice)
{
    Plan *plan = search->trials.step->plan;
    const Space *space = search->trials.tuning->space;
    const char *name = ((const Choice *)space->choices->pdata[choice])->name;
    const char *setting =
        plan_string(plan, "%s=%s", name, point_value(space, &winner->point, choice)->name);
    const Candidate *with = NULL, *without = NULL;
    if (!strategy_find_effect(search->trials.candidates, winner, choice, &with, &without)) {
        search_summary_add_effect(summary, setting, 0, fate_names[FATE_OPEN]);
        return;
    }
    if (without->point.values[choice])
        setting = plan_string(plan, "%s (with %s)", setting,
                              point_value(space, &without->point, choice)->name);
    if (without->fate == FATE_PASSED)
        search_summary_add_effect(summary, setting, without->cost / with->cost, NULL);
    else
        search_summary_add_effect(summary, setting, 0, fate_names[without->fate]);
}

static SearchSummary *summarise(const Search *search, const Decision *decision)
{
    SearchSummary *summary =
        search_summary_new(decision->winner->name, gain_in_words(search, decision), search->ending);
    FOR_EACH (const Candidate, candidate, search->trials.candidates->all)
        if (candidate->fate != FATE_OPEN)
            search_summary_add_candidate(summary, candidate->name,
                                         candidate->fate == FATE_PASSED ? candidate->cost : 0,
                                         fate_names[candidate->fate], candidate->reason);
    for (int choice = 0; choice < MOST_CHOICES; choice++)
        if (decision->winner->point.values[choice])
            add_effect(summary, search, decision->winner, choice);
    return summary;
}

/* The result gets the turns as its samples, and the command that repeats one of them. */
static bool store_result(const Search *search, const Candidate *candidate, const double *turns,
                         size_t count, GError **error)
{
    Result *result = candidate->result;
    Measurement *timing = result->measurements->pdata[0];
    if (count) {
        timing->mean = summary_of(turns, count).mean;
        g_array_set_size(timing->samples, 0);
        g_array_append_vals(timing->samples, turns, (guint)count);
    }
    g_autoptr(Args) args = trials_run_args(search->trials.tuning, candidate);
    g_autoptr(List) words = args_to_words(args, true);
    g_free(result->command);
    result->command = text_join_words(list_words(words));
    g_autofree char *id = result_store(search->trials.step, result, error);
    return id != NULL;
}

/* The winner's result goes by the name that `run --tuned` would give it. */
static void name_as_tuned(const Tuning *tuning, Result *result)
{
    g_autoptr(Args) args = args_copy(tuning->args);
    arg_set(args, "tuned", "true");
    FOR_EACH_WORD (option, WORDS("iree-compile-arg", "device", "threads"))
        arg_set(args, option, NULL);
    Run run = *tuning->run;
    run.args = args;
    g_free(result->variant);
    result->variant = variant_of(tuning->plan, &run, result);
}

static bool store_results(const Search *search, const Turns *turns, const Decision *decision,
                          SearchSummary *summary, bool is_saved, GError **error)
{
    const Candidate *winner = decision->winner, *start = search_start(search);
    size_t count = decision->has_turns ? turns->count : 0;
    Result *result = winner->result;
    g_autofree char *own_variant = g_strdup(result->variant);
    if (is_saved)
        name_as_tuned(search->trials.tuning, result);
    result->search = json_incref(summary);
    const double *own_turns = winner == start ? turns->of_start : turns->of_challenger;
    if (!store_result(search, winner, own_turns, count, error))
        return false;
    g_clear_pointer(&result->search, json_decref);
    result_set_text(&result->variant, own_variant);
    bool has_start = start && start->result && start->fate == FATE_PASSED;
    bool is_stored = winner == start && !is_saved;
    return !has_start || is_stored || store_result(search, start, turns->of_start, count, error);
}

static bool fail_without_winner(const Search *search, GError **error)
{
    const Candidate *start = search_start(search);
    if (!start || start->fate == FATE_OPEN)
        return fail(error, EIO, "no candidate has passed yet");
    bool lacked_time = start->fate == FATE_RAN_AWAY || trials_seconds_left(&search->trials) <= 0;
    return fail(error, EIO, "no candidate has passed%s; the start: %s: %s",
                lacked_time ? " in time, so give a larger --budget" : "", fate_names[start->fate],
                start->reason ? start->reason : "but not in this job");
}

bool conclusion_publish(Search *search, const Turns *turns, bool keeps_saved_winner, GError **error)
{
    Step *step = search->trials.step;
    Decision decision = finals_decide(search, turns);
    const Candidate *winner = decision.winner;
    if (!winner)
        return fail_without_winner(search, error);
    g_autoptr(Json) summary = summarise(search, &decision);
    g_autoptr(GString) text = g_string_new("\n");
    search_summary_show(summary, text);
    text_pair(text, "compiler",
              point_value(search->trials.tuning->space, &winner->point, CHOICE_COMPILER)->name);
    text_pair(text, "check", winner->check);
    if (!step_log_text(step, text->str, text->len, error) || !add_artifacts(step, winner, error))
        return false;

    const char *gain = gain_in_words(search, &decision);
    step_fact(step, "winner", winner->name);
    step_fact(step, "gain", gain);
    step_fact(step, "summary", plan_string(step->plan, "gain %s", gain));
    if (keeps_saved_winner)
        step_log(step, "# the saved winner stays, since the search did not come to it");
    else if (!save_winner(search, &decision, error))
        return false;
    return store_results(search, turns, &decision, summary, !keeps_saved_winner, error);
}

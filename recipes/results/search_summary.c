#include "recipes/results/search_summary.h"

#include "core/base/text.h"

#define MOST_COSTS 300
#define MOST_EFFECTS 16
#define MOST_REJECTED 6
#define LONGEST_TEXT 200

SearchSummary *search_summary_new(const char *winner, const char *gain, const char *ending)
{
    SearchSummary *summary = json_object();
    json_set_text(summary, "winner", winner);
    json_set_text(summary, "gain", gain);
    json_set_text(summary, "ending", ending);
    json_object_set_new(summary, "effects", json_array());
    json_object_set_new(summary, "candidates", json_array());
    return summary;
}

void search_summary_add_candidate(SearchSummary *summary, const char *name, double cost,
                                  const char *fate, const char *reason)
{
    Json *candidate = json_object();
    json_set_text(candidate, "name", name);
    json_set_text(candidate, "fate", fate);
    if (cost)
        json_set_real(candidate, "cost", cost);
    json_set_optional_text(candidate, "reason", reason);
    json_array_append_new(json_object_get(summary, "candidates"), candidate);
}

/* The largest comes first. */
void search_summary_add_effect(SearchSummary *summary, const char *choice, double factor,
                               const char *fate)
{
    Json *effect = json_object();
    json_set_text(effect, "choice", choice);
    if (factor)
        json_set_real(effect, "factor", factor);
    json_set_optional_text(effect, "fate", fate);
    Json *effects = json_object_get(summary, "effects");
    size_t position = 0;
    while (position < json_array_size(effects) &&
           json_get_real(json_array_get(effects, position), "factor") >= factor)
        position++;
    json_array_insert_new(effects, position, effect);
}

static char *short_text(const Json *object, const char *key)
{
    const char *text = json_get_text(object, key);
    return text_one_line(text ? text : "", LONGEST_TEXT);
}

/* How many candidates met each fate. */
static Json *count_fates(const SearchSummary *summary)
{
    Json *counts = json_object();
    size_t position = 0;
    Json *candidate = NULL;
    json_array_foreach (json_object_get(summary, "candidates"), position, candidate) {
        g_autofree char *fate = short_text(candidate, "fate");
        json_set_int(counts, fate, json_get_int(counts, fate) + 1);
    }
    return counts;
}

static char *describe_tried(const SearchSummary *summary)
{
    g_autoptr(Json) counts = count_fates(summary);
    g_autoptr(List) parts = list_new();
    const char *fate = NULL;
    Json *count = NULL;
    json_object_foreach (counts, fate, count)
        list_addf(parts, "%s %" JSON_INTEGER_FORMAT, fate, json_integer_value(count));
    g_autofree char *fates = list_join(parts, ", ");
    g_autofree char *ending = short_text(summary, "ending");
    return g_strdup_printf("%zu (%s); %s", json_array_size(json_object_get(summary, "candidates")),
                           fates, ending);
}

void search_summary_show(const SearchSummary *summary, GString *out)
{
    g_autofree char *tried = describe_tried(summary);
    text_pair(out, "tried", tried);
    text_pair(out, "winner", json_get_text(summary, "winner"));
    text_pair(out, "gain", json_get_text(summary, "gain"));
    size_t position = 0;
    Json *effect = NULL;
    json_array_foreach (json_object_get(summary, "effects"), position, effect) {
        g_autofree char *choice = short_text(effect, "choice");
        g_autofree char *fate = short_text(effect, "fate");
        if (*fate)
            text_pairf(out, "without", "%s: %s", choice, fate);
        else
            text_pairf(out, "without", "%s: takes %.3gx", choice, json_get_real(effect, "factor"));
    }
}

static void copy_text(Json *to, const Json *from, const char *key)
{
    g_autofree char *text = short_text(from, key);
    json_set_text(to, key, text);
}

static Json *abridge_effects(const SearchSummary *summary)
{
    Json *effects = json_array();
    const Json *all = json_object_get(summary, "effects");
    for (size_t i = 0; i < MIN(json_array_size(all), MOST_EFFECTS); i++) {
        Json *effect = json_object();
        copy_text(effect, json_array_get(all, i), "choice");
        copy_text(effect, json_array_get(all, i), "fate");
        json_set_real(effect, "factor", json_get_real(json_array_get(all, i), "factor"));
        json_array_append_new(effects, effect);
    }
    return effects;
}

static void abridge_candidates(const SearchSummary *summary, Json *costs, Json *rejected)
{
    size_t position = 0;
    Json *candidate = NULL;
    json_array_foreach (json_object_get(summary, "candidates"), position, candidate) {
        double cost = json_get_real(candidate, "cost");
        if (position < MOST_COSTS)
            json_array_append_new(costs, json_real(cost));
        if (cost || json_array_size(rejected) == MOST_REJECTED)
            continue;
        Json *brief = json_object();
        FOR_EACH_WORD (key, WORDS("name", "fate", "reason"))
            copy_text(brief, candidate, key);
        json_array_append_new(rejected, brief);
    }
}

char *search_summary_abridge(const SearchSummary *summary, size_t limit)
{
    if (!summary)
        return NULL;
    g_autoptr(Json) costs = json_array();
    g_autoptr(Json) rejected = json_array();
    abridge_candidates(summary, costs, rejected);
    g_autofree char *tried = describe_tried(summary);
    g_autoptr(Json) brief = json_object();
    copy_text(brief, summary, "gain");
    json_set_text(brief, "tried", tried);
    json_object_set_new(brief, "effects", abridge_effects(summary));
    json_set_value(brief, "costs", costs);
    json_set_value(brief, "rejected", rejected);
    g_autofree char *text = json_dumps(brief, JSON_COMPACT | JSON_REAL_PRECISION(4));
    return strlen(text) <= limit ? g_steal_pointer(&text) : NULL;
}

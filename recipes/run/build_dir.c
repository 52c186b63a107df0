#include "recipes/run/build_dir.h"

#include "recipes/run/runtime.h"
#include "targets/model/vmfb.h"
#include "targets/target.h"

typedef enum { MISMATCH, MAY_FIT, FITS } Fit;

/* For a compiler that suits a run-time, or a run-time that suits a module. */
typedef struct {
    Plan *plan;
    const char *program; /* IREE_COMPILE or IREE_BENCHMARK */
    ToolVersions other;  /* what it must suit */
    bool with_plugins;
} Search;

static bool is_of_known_release(Versions versions)
{
    g_autoptr(List) releases = versions_list_releases(versions);
    return releases->len > 0;
}

/* A build that is newer than the table is taken for the table's newest, which proves nothing
 * against another that is newer too. */
static Fit fit_between(ToolVersions module, ToolVersions runtime)
{
    if (!versions_are_known(module.versions) || !versions_are_known(runtime.versions))
        return module.release && streq(module.release, runtime.release) ? FITS : MAY_FIT;
    if (versions_fit(module.versions, runtime.versions))
        return FITS;
    if (module.is_inferred && !is_of_known_release(runtime.versions))
        return MAY_FIT;
    if (runtime.is_inferred && !is_of_known_release(module.versions))
        return MAY_FIT;
    return MISMATCH;
}

/* A compiler writes what the run-time of its own build loads. */
static ToolVersions versions_of_compiler(Plan *plan, const Tool *compiler)
{
    ToolVersions stock = {
        .versions = versions_of_release(compiler->release),
        .release = compiler->release,
    };
    if (versions_are_known(stock.versions))
        return stock;
    FOR_EACH_WORD (name, WORDS(IREE_BENCHMARK, IREE_RUN)) {
        g_autoptr(Tool) beside = tool_find_beside(plan->ws, name, compiler, NULL);
        if (beside)
            return runtime_read_versions(plan, beside);
    }
    return stock;
}

static Fit fit_of(const Search *search, const Tool *tool)
{
    Plan *plan = search->plan;
    if (streq(search->program, IREE_COMPILE))
        return fit_between(versions_of_compiler(plan, tool), search->other);
    return fit_between(search->other, runtime_read_versions(plan, tool));
}

/* The usual one without a `build_dir`. NULL if it is missing. */
static const Tool *find(const Search *search, const char *build_dir)
{
    Plan *plan = search->plan;
    Tool *tool = tool_find(plan->ws, search->program, build_dir, search->with_plugins, NULL);
    return plan_own(plan, tool, tool_free);
}

/* The usual one comes first. No other has the plugins that it has. */
static GPtrArray *list_candidates(const Search *search)
{
    GPtrArray *tools = g_ptr_array_new();
    const Tool *usual = find(search, NULL);
    if (!usual)
        return tools;
    g_ptr_array_add(tools, (Tool *)usual);
    g_autoptr(List) origins = tool_list_origins(search->plan->args);
    FOR_EACH (const char, origin, origins) {
        const Tool *tool = streq(origin, usual->origin) ? NULL : find(search, origin);
        if (tool && !(search->with_plugins && (usual->tree || tool->tree)))
            g_ptr_array_add(tools, (Tool *)tool);
    }
    return tools;
}

/* The user's own build goes first unless it is known not to fit. NULL if none may fit. */
static const Tool *find_best(const Search *search, const GPtrArray *candidates)
{
    const Tool *to_try = NULL;
    FOR_EACH (const Tool, tool, candidates) {
        Fit fit = fit_of(search, tool);
        if (fit == FITS || (fit == MAY_FIT && tool->tree))
            return tool;
        if (fit == MAY_FIT && !to_try)
            to_try = tool;
    }
    return to_try;
}

static const char *describe(Plan *plan, Versions versions)
{
    g_autofree char *releases = versions_describe(versions);
    return plan_string(plan, "%s%s", releases, versions_caveat(versions));
}

/* The newest that would do; "V" if the table has none. */
static const char *release_to_install(const Search *search)
{
    g_autoptr(List) releases = versions_list_releases(search->other.versions);
    const char *newest = releases->len ? releases->pdata[releases->len - 1] : "V";
    return plan_string(search->plan, "%s", newest);
}

static const char *install_advice(const Search *search)
{
    const char *release = release_to_install(search);
    return plan_string(search->plan, "run `merlinfs setup iree --iree-version %s`%s", release,
                       streq(release, "V") ? " with its release" : "");
}

/* Names the --build-dir to `use`. To leave the option out is not always enough, since a Ray node
 * is given its sender's. */
static const char *way_out(const Search *search, const char *use)
{
    g_autoptr(GPtrArray) candidates = list_candidates(search);
    const Tool *best = find_best(search, candidates);
    if (best)
        return plan_string(search->plan, "%s --build-dir %s", use, best->origin);
    return plan_string(search->plan, "%s, and %s --build-dir " STOCK_PREFIX "%s",
                       install_advice(search), use, release_to_install(search));
}

/* `fact` says what must be suited, and `kind` is what users call the program. */
static bool choose(const Search *search, const char *fact, const char *kind, BuildDir *choice,
                   GError **error)
{
    g_autoptr(GPtrArray) candidates = list_candidates(search);
    const Tool *usual = array_item(candidates, 0);
    const Tool *best = find_best(search, candidates);
    if (best && best != usual) {
        choice->build_dir = best->origin;
        choice->reason = plan_string(search->plan, "taking the %s of %s instead of %s, since %s",
                                     kind, best->origin, usual->origin, fact);
    }
    if (best || !versions_are_known(search->other.versions) || (!usual && search->with_plugins))
        return true;
    if (search->with_plugins && usual->tree)
        return fail(error, ENOEXEC,
                    "%s, and the target needs the plugins of %s; build a run-time from the same "
                    "sources, and name it as `runtime` in the backend's config",
                    fact, usual->origin);
    return fail(error, ENOENT, "%s, and no such %s is installed; %s", fact, kind,
                install_advice(search));
}

static bool check_given(const Search *search, const char *fact, const char *build_dir,
                        GError **error)
{
    const Tool *tool = find(search, build_dir);
    if (!tool || fit_of(search, tool) != MISMATCH)
        return true;
    return fail(error, ENOEXEC, "%s, and %s is of another release; %s", fact, build_dir,
                way_out(search, "give"));
}

static const char *what_it_loads(Plan *plan, const char *name, ToolVersions runtime)
{
    if (!versions_are_known(runtime.versions))
        return plan_string(plan, "the run-time of %s is of IREE %s", name, runtime.release);
    return plan_string(plan, "the run-time of %s loads only modules of %s", name,
                       describe(plan, runtime.versions));
}

static bool is_anything_known(ToolVersions tool)
{
    return versions_are_known(tool.versions) || tool.release;
}

static Search search_for_compiler(Plan *plan, ToolVersions runtime, bool with_plugins)
{
    return (Search){
        .plan = plan,
        .program = IREE_COMPILE,
        .other = runtime,
        .with_plugins = with_plugins,
    };
}

bool build_dir_choose_compiler(Plan *plan, const char *name, ToolVersions runtime,
                               bool with_plugins, BuildDir *choice, GError **error)
{
    if (!is_anything_known(runtime))
        return true;
    Search search = search_for_compiler(plan, runtime, with_plugins);
    return choose(&search, what_it_loads(plan, name, runtime), "compiler", choice, error);
}

/* A target that cannot be read is the compile's to report. */
static bool needs_plugins(const Plan *plan, const char *name)
{
    g_autoptr(Target) target = name ? target_load(plan->ws, name, NULL) : NULL;
    return target && target_needs_plugins(target);
}

static bool choose_for_model(Plan *plan, const Machine *machine, const char *target,
                             BuildDir *choice, GError **error)
{
    if (!is_anything_known(machine->runtime))
        return true;
    bool with_plugins = needs_plugins(plan, target);
    if (!choice->build_dir)
        return build_dir_choose_compiler(plan, machine->name, machine->runtime, with_plugins,
                                         choice, error);
    Search search = search_for_compiler(plan, machine->runtime, with_plugins);
    const char *fact = what_it_loads(plan, machine->name, machine->runtime);
    return check_given(&search, fact, choice->build_dir, error);
}

bool build_dir_check_compiler(Plan *plan, const Machine *machine, const char *build_dir,
                              GError **error)
{
    if ((machine->can & USES_PLAYER) || !is_anything_known(machine->runtime))
        return true;
    Search search = search_for_compiler(plan, machine->runtime, false);
    const Tool *compiler = find(&search, build_dir);
    if (!compiler || fit_of(&search, compiler) != MISMATCH)
        return true;
    return fail(error, ENOEXEC, "%s, and %s is of another release",
                what_it_loads(plan, machine->name, machine->runtime), build_dir);
}

List *build_dir_list_compilers(Plan *plan, const Machine *machine, const char *target)
{
    Search search = search_for_compiler(plan, machine->runtime, needs_plugins(plan, target));
    g_autoptr(GPtrArray) candidates = list_candidates(&search);
    List *origins = plan_list(plan);
    FOR_EACH (const Tool, compiler, candidates)
        if (build_dir_check_compiler(plan, machine, compiler->origin, NULL))
            list_add(origins, compiler->origin);
    return origins;
}

static const char *what_it_is(Plan *plan, const char *path, Versions module)
{
    return plan_string(plan, "%s is a module of %s", path, describe(plan, module));
}

bool build_dir_check_module(Plan *plan, const char *name, ToolVersions runtime, const char *path,
                            GError **error)
{
    ToolVersions module = {.versions = vmfb_versions(path)};
    if (fit_between(module, runtime) != MISMATCH)
        return true;
    Search search = search_for_compiler(plan, runtime, false);
    return fail(error, ENOEXEC, "%s, but %s; %s", what_it_is(plan, path, module.versions),
                what_it_loads(plan, name, runtime), way_out(&search, "compile it again with"));
}

static bool choose_runtime(Plan *plan, const char *path, BuildDir *choice, GError **error)
{
    ToolVersions module = {.versions = vmfb_versions(path)};
    if (!versions_are_known(module.versions))
        return true;
    Search search = {.plan = plan, .program = IREE_BENCHMARK, .other = module};
    const char *fact = what_it_is(plan, path, module.versions);
    if (choice->build_dir)
        return check_given(&search, fact, choice->build_dir, error);
    return choose(&search, fact, "run-time", choice, error);
}

bool build_dir_choose(Plan *plan, const Backend *backend, const Machine *machine, const Args *args,
                      BuildDir *choice, GError **error)
{
    *choice = (BuildDir){.build_dir = arg_text(args, "build-dir")};
    if (run_use_of_files(args) == FOR_PROGRAMS || (machine->can & USES_PLAYER))
        return true;
    const char *source = arg_text(args, "model");
    if (!g_str_has_suffix(source, ".vmfb"))
        return choose_for_model(plan, machine, run_target(backend, args), choice, error);
    if (machine->runtime_source == RUNTIME_OF_COMPILER)
        return choose_runtime(plan, source, choice, error);
    return build_dir_check_module(plan, machine->name, machine->runtime, source, error);
}

#include "targets/iree/version.h"

#include "core/base/elf.h"
#include "core/store/cache.h"
#include "targets/iree/identity.h"
#include "targets/iree/parts.h"
#include "targets/iree/python.h"

#define BEFORE_VERSION "compiler version "
#define PROBE_LIMIT_S 30

static bool links_compiler_library(const char *program)
{
    g_autoptr(ElfFile) elf = elf_read(program);
    return elf && list_has(elf->libraries, COMPILER_LIBRARY);
}

static char *ask_version(Step *step, const Tool *tool)
{
    g_autoptr(GString) printed = g_string_new(NULL);
    Spawn probe = {.argv = WORDS(tool->path, "--version"),
                   .out = printed,
                   .silent = true,
                   .timeout_s = PROBE_LIMIT_S};
    if (!step_spawn(step, &probe, NULL))
        return NULL;
    const char *found = strstr(printed->str, BEFORE_VERSION);
    if (!found)
        return NULL;
    const char *version = found + strlen(BEFORE_VERSION);
    return g_strndup(version, strcspn(version, "\n"));
}

/* NULL if it is not known. */
static char *version_of(Step *step, const Tool *tool)
{
    if (tool->release)
        return g_strdup(tool->release);
    if (!links_compiler_library(tool->path))
        return NULL;
    const Workspace *ws = step->plan->ws;
    g_autoptr(Inputs) question = inputs_new();
    inputs_add_text(question, "the question", "--version");
    identity_add_compiler(question, ws, tool, false);
    Hash key = inputs_key(question);
    char *version = cache_recall_note(ws, &key);
    if (version)
        return version;
    version = ask_version(step, tool);
    if (version)
        cache_keep_note(ws, &key, version);
    return version;
}

/* NULL unless it is a Python tool, or a wrapper around one. `depth` ends a circle of wrappers. */
static Json *package_versions(const Workspace *ws, const char *path, int depth)
{
    g_autofree char *real = realpath(path, NULL);
    if (!real || depth > MOST_TOOL_PARTS)
        return NULL;
    g_autoptr(ElfFile) elf = elf_read(real);
    if (elf)
        return NULL;
    g_autoptr(Script) script = script_read(real);
    if (script->program)
        return package_versions(ws, script->program, depth + 1);
    if (!script->module)
        return NULL;
    g_autoptr(Json) survey = python_survey(ws, real, script, NULL);
    return json_incref(json_object_get(survey, "versions"));
}

void tool_record_version(Step *step, const char *name, const Tool *tool)
{
    g_autofree char *version = version_of(step, tool);
    g_autoptr(Json) packages = package_versions(step->plan->ws, tool->path, 0);
    Json *summary = json_object();
    json_set_text(summary, "path", tool->path);
    json_set_text(summary, "from", tool->origin);
    json_set_text(summary, "version", version);
    /* Without the cache, each job would read the whole compiler for this alone. */
    bool is_hashed = !arg_flag(step->plan->args, "no-cache");
    if (is_hashed && streq(name, IREE_COMPILE) && !tool_is_stock(tool))
        json_set_text(summary, "build", identity_of_compiler(step->plan->ws, tool).hex);
    json_set_optional_value(summary, "packages", packages);
    step_record_tool(step, name, summary);
}

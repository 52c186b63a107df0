#include "core/base/text.h"
#include "core/base/yaml.h"
#include "core/git/query.h"
#include "targets/merlin/toolchain/ci/ci.h"
#include "targets/merlin/toolchain/supplies.h"

#define REMOTE_LIMIT_S 30
#define TAG_PREFIX "\trefs/tags/"

typedef struct {
    guint64 part[3];
} Version;

/* Exactly vA.B.C. */
static bool version_parse(const char *tag, Version *version)
{
    g_auto(GStrv) parts = g_strsplit(tag + (*tag == 'v'), ".", 4);
    bool ok = *tag == 'v' && g_strv_length(parts) == G_N_ELEMENTS(version->part);
    for (size_t i = 0; ok && parts[i]; i++)
        ok = g_ascii_string_to_unsigned(parts[i], 10, 0, G_MAXUINT, &version->part[i], NULL);
    return ok;
}

static bool is_newer(const Version *a, const Version *b)
{
    for (size_t i = 0; i < G_N_ELEMENTS(a->part); i++)
        if (a->part[i] != b->part[i])
            return a->part[i] > b->part[i];
    return false;
}

static char *find_latest(const Workspace *ws, Words command, Version *highest, GError **error)
{
    g_autoptr(Query) query = query_start(ws, NULL, command);
    g_autofree char *refs = query_finish(query, REMOTE_LIMIT_S, error);
    char *latest = NULL;
    for (char *rest = refs, *line; (line = strsep(&rest, "\n"));) {
        const char *tag = strstr(line, TAG_PREFIX);
        Version version;
        if (tag && version_parse(tag += strlen(TAG_PREFIX), &version) &&
            (!latest || is_newer(&version, highest))) {
            g_free(latest);
            latest = g_strdup(tag);
            *highest = version;
        }
    }
    if (refs && !latest)
        fail(error, ENODATA, "no tag there has the form vA.B.C");
    return latest;
}

static YamlDoc *load_tracking(const Args *args, GError **error)
{
    if (arg_given(args, "tracking-file"))
        return yaml_load(arg_text(args, "tracking-file"), error);
    FOR_EACH_WORD (directory, WORDS(".github", "config")) {
        g_autofree char *path = path_join(args->ws->root, directory, "upstream_tracking.yaml");
        if (file_exists(path))
            return yaml_load(path, error);
    }
    fail(error, ENOENT,
         ".github/upstream_tracking.yaml does not exist; run this in a Merlin checkout, or give "
         "--tracking-file");
    return NULL;
}

static void show(const Args *args, const char *tracked, const char *latest, const char *repository,
                 bool update, GString *out)
{
    bool is_tag = g_str_has_prefix(latest, "v");
    g_autoptr(Json) answer =
        json_pack("{so so so ss ss sb}", "tracked", json_text(tracked), "latest", json_text(latest),
                  "tracked_release_tag", json_text(tracked), "latest_upstream_release_tag",
                  is_tag ? latest : "", "upstream_repo", repository, "update_available", update);
    if (arg_flag(args, "json")) {
        json_append(out, answer, JSON_ENSURE_ASCII);
        return;
    }
    text_pair(out, "upstream_repo", repository);
    text_pair(out, "tracked", tracked);
    text_pair(out, "latest", latest);
    text_pair(out, "update_available", update ? "yes" : is_tag ? "no" : "unknown");
}

static bool compare(const Args *args, const char *tracked, const char *repository, GString *out,
                    GError **error)
{
    g_autofree char *url = g_strconcat(GITHUB, repository, ".git", NULL);
    Words command = WORDS("ls-remote", "--tags", "--refs", url);
    g_autofree char *numbers = g_strdup_printf("v%s", tracked + (g_ascii_tolower(*tracked) == 'v'));
    Version ours = {0}, theirs = {0};
    if (arg_flag(args, "offline") || arg_flag(args, "dry-run")) {
        if (!arg_flag(args, "offline") && !arg_flag(args, "json"))
            text_pairf(out, "+", "git ls-remote --tags --refs %s", url);
        show(args, tracked, "offline", repository, false, out);
        return true;
    }
    if (!version_parse(g_strdelimit(numbers, "-+", '\0'), &ours))
        return fail(error, EINVAL, "tracked_release_tag must have the form v3.9.0, not '%s'",
                    tracked);
    g_autoptr(GError) cause = NULL;
    g_autofree char *latest = find_latest(args->ws, command, &theirs, &cause);
    if (cause) {
        g_autofree char *why = g_strdup_printf("error: %s", cause->message);
        show(args, tracked, g_strdelimit(why, "\n", ' '), repository, false, out);
        return fail(error, cause->code, "cannot list the releases of %s; try --offline: %s", url,
                    cause->message);
    }
    bool is_candidate = strchr(tracked, '-') != NULL; /* which comes before its release */
    show(args, tracked, latest, repository,
         is_candidate ? !is_newer(&ours, &theirs) : is_newer(&theirs, &ours), out);
    return true;
}

bool release_show(const Args *args, GString *out, GError **error)
{
    g_autoptr(YamlDoc) doc = load_tracking(args, error);
    if (!doc)
        return false;
    const Yaml *iree = yaml_get(doc->root, "iree") ? yaml_get(doc->root, "iree") : doc->root;
    const char *tracked = yaml_text(iree, "tracked_release_tag");
    const char *repository = yaml_text(iree, "upstream_repo");
    if (!tracked || !*tracked)
        return fail(error, EINVAL, "%s: iree.tracked_release_tag must be a tag, such as v3.9.0",
                    doc->file);
    if (yaml_get(iree, "upstream_repo") && (!repository || !supply_is_github_name(repository)))
        return fail(error, EINVAL, "%s:%d: upstream_repo must be OWNER/NAME, as on GitHub",
                    doc->file, yaml_get(iree, "upstream_repo")->line);
    return compare(args, tracked, repository ? repository : IREE_UPSTREAM, out, error);
}

/* `ci release-status`: the IREE release that Merlin tracks, against the tags upstream. */
#include "core/base/text.h"
#include "core/base/yaml.h"
#include "core/git/query.h"
#include "targets/merlin/toolchain/ci/ci.h"
#include "targets/merlin/toolchain/github.h"

#define REMOTE_LIMIT_S 30
#define TAG_PREFIX "\trefs/tags/"

typedef struct {
    guint64 part[3];
} Version;

/* Exactly vA.B.C. */
static bool version_parse(const char *tag, Version *version)
{
    if (*tag != 'v')
        return false;
    g_auto(GStrv) parts = g_strsplit(tag + 1, ".", 4);
    if (g_strv_length(parts) != G_N_ELEMENTS(version->part))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(version->part); i++)
        if (!g_ascii_string_to_unsigned(parts[i], 10, 0, G_MAXUINT, &version->part[i], NULL))
            return false;
    return true;
}

static bool is_newer(const Version *a, const Version *b)
{
    for (size_t i = 0; i < G_N_ELEMENTS(a->part); i++)
        if (a->part[i] != b->part[i])
            return a->part[i] > b->part[i];
    return false;
}

/* The tag of the highest version at that URL. */
static char *find_latest(const Workspace *ws, const char *url, Version *highest, GError **error)
{
    g_autoptr(Query) query = query_start(ws, NULL, WORDS("ls-remote", "--tags", "--refs", url));
    g_autofree char *refs = query_finish(query, REMOTE_LIMIT_S, error);
    if (!refs)
        return NULL;
    const char *latest = NULL;
    for (char *rest = refs; rest;) {
        const char *ref = strstr(strsep(&rest, "\n"), TAG_PREFIX);
        if (!ref)
            continue;
        const char *tag = ref + strlen(TAG_PREFIX);
        Version version;
        if (version_parse(tag, &version) && (!latest || is_newer(&version, highest))) {
            latest = tag;
            *highest = version;
        }
    }
    if (!latest)
        fail(error, ENODATA, "no tag there has the form vA.B.C");
    return g_strdup(latest);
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

typedef struct {
    const char *repository;
    const char *tracked;
    const char *latest;      /* a tag, or NULL if that is unknown */
    const char *why_unknown; /* shown in its stead */
    bool has_update;
} Releases;

static void show_json(const Releases *releases, const char *latest, GString *out)
{
    g_autoptr(Json) answer = json_object();
    json_set_text(answer, "tracked", releases->tracked);
    json_set_text(answer, "latest", latest);
    json_set_text(answer, "tracked_release_tag", releases->tracked);
    json_set_text(answer, "latest_upstream_release_tag", releases->latest ? releases->latest : "");
    json_set_text(answer, "upstream_repo", releases->repository);
    json_set_bool(answer, "update_available", releases->has_update);
    json_append(out, answer, JSON_ENSURE_ASCII);
}

static void show(const Args *args, const Releases *releases, GString *out)
{
    const char *latest = releases->latest ? releases->latest : releases->why_unknown;
    if (arg_flag(args, "json")) {
        show_json(releases, latest, out);
        return;
    }
    text_pair(out, "upstream_repo", releases->repository);
    text_pair(out, "tracked", releases->tracked);
    text_pair(out, "latest", latest);
    if (releases->latest)
        text_pair(out, "update_available", releases->has_update ? "yes" : "no");
    else
        text_pair(out, "update_available", "unknown");
}

/* People also write V3.9.0, 3.9.0, v3.9.0-rc1 or v3.9.0+local. */
static bool parse_tracked(const char *tracked, Version *version, GError **error)
{
    const char *numbers = g_ascii_tolower(*tracked) == 'v' ? tracked + 1 : tracked;
    g_autofree char *tag = g_strdup_printf("v%.*s", (int)strcspn(numbers, "-+"), numbers);
    return version_parse(tag, version) ||
           fail(error, EINVAL, "tracked_release_tag must have the form v3.9.0, not '%s'", tracked);
}

static bool compare(const Args *args, Releases releases, GString *out, GError **error)
{
    g_autofree char *url = g_strconcat(GITHUB, releases.repository, ".git", NULL);
    if (arg_flag(args, "offline") || arg_flag(args, "dry-run")) {
        if (!arg_flag(args, "offline") && !arg_flag(args, "json"))
            text_pairf(out, "+", "git ls-remote --tags --refs %s", url);
        releases.why_unknown = "offline";
        show(args, &releases, out);
        return true;
    }
    Version ours = {0}, theirs = {0};
    if (!parse_tracked(releases.tracked, &ours, error))
        return false;
    g_autoptr(GError) cause = NULL;
    g_autofree char *latest = find_latest(args->ws, url, &theirs, &cause);
    if (cause) {
        g_autofree char *why = g_strdup_printf("error: %s", cause->message);
        releases.why_unknown = g_strdelimit(why, "\n", ' ');
        show(args, &releases, out);
        return fail(error, cause->code, "cannot list the releases of %s; try --offline: %s", url,
                    cause->message);
    }
    /* A release candidate comes before the release of the same numbers. */
    bool is_candidate = strchr(releases.tracked, '-');
    releases.latest = latest;
    releases.has_update = is_candidate ? !is_newer(&ours, &theirs) : is_newer(&theirs, &ours);
    show(args, &releases, out);
    return true;
}

bool release_show(const Args *args, GString *out, GError **error)
{
    g_autoptr(YamlDoc) doc = load_tracking(args, error);
    if (!doc)
        return false;
    const Yaml *iree = yaml_get(doc->root, "iree");
    if (!iree)
        iree = doc->root;
    const char *tracked = yaml_text(iree, "tracked_release_tag");
    if (!tracked || !*tracked)
        return fail(error, EINVAL, "%s: iree.tracked_release_tag must be a tag, such as v3.9.0",
                    doc->file);
    const Yaml *named = yaml_get(iree, "upstream_repo");
    if (named && (!named->text || !github_is_repository_name(named->text)))
        return fail(error, EINVAL, "%s:%d: upstream_repo must be OWNER/NAME, as on GitHub",
                    doc->file, named->line);
    Releases releases = {.repository = named ? named->text : IREE_UPSTREAM, .tracked = tracked};
    return compare(args, releases, out, error);
}

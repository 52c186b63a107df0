/* The user's Chipyard checkout, as one recipe sees it.
 *
 * A Chipyard owns a pool, as a plan does. It cannot borrow the plan's, because
 * `status` and `info` read a checkout without making a plan. A plan's Chipyard is freed with the
 * plan, so in a plan chipyard_text() and plan_string() are interchangeable. */
#pragma once

#include "core/base/pool.h"
#include "core/git/repo.h"
#include "core/plan/step.h"
#include "recipes/recipe.h"

#define DEVICE_TREE_LIMIT (16 << 20) /* bytes of one that is read */

/* Directories below the checkout's root. */
#define FIRESIM "sims/firesim"
#define DEPLOY FIRESIM "/deploy"
#define MARSHAL "software/firemarshal"
#define IMAGES MARSHAL "/images/firechip"

typedef struct {
    Workspace *ws;
    const char *root; /* NULL until chipyard_locate(), which a board's recipe does without */

    /* These are NULL until chipyard_choose(). */
    const char *name; /* of the recipe's file */
    const Yaml *recipe;
    const char *mode;

    bool is_in_job; /* only a job may write our own files into the checkout */
    Fd lock;        /* -1 until chipyard_lock() */
    GPtrArray *owned;
} Chipyard;

typedef enum {
    STANDING_TO_DO,
    STANDING_DONE,
    STANDING_STALE,
    STANDING_RUNNING,
    STANDING_FAILED
} Standing;

/* How far one step of a recipe has got. The strings belong to the Chipyard, and may be NULL. */
typedef struct {
    Standing standing;
    const char *detail;
    int64_t time;         /* of the step's output; 0 if it has none */
    const char *argument; /* that the step was last given, and needs again */
} Finding;

Chipyard *chipyard_new(Workspace *ws);
void chipyard_free(Chipyard *cy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Chipyard, chipyard_free)

/* Loads a recipe by the name of its file, or as in Merlin by its `name`. */
bool chipyard_choose(Chipyard *cy, const char *recipe, GError **error);

/* Finds the checkout by --chipyard-root, $CHIPYARD_ROOT or the saved path. */
bool chipyard_locate(Chipyard *cy, const Args *args, GError **error);
bool chipyard_check_root(const char *root, GError **error);

/* Chooses and locates as the plan's command says. The plan owns the result. */
Chipyard *chipyard_for_plan(Plan *plan, GError **error);

/* What these give lives as long as the Chipyard. */
#define chipyard_own(cy, data, destroy) pool_add((cy)->owned, data, (GDestroyNotify)(destroy))
Json *chipyard_own_json(Chipyard *cy, Json *json);
const char *chipyard_text(Chipyard *cy, const char *format, ...) G_GNUC_PRINTF(2, 3);
Json *chipyard_read_json(Chipyard *cy, const char *path); /* NULL if it cannot be read */

/* A YAML file that holds a mapping. A missing or empty file gives an empty one. */
Json *chipyard_read_yaml(Chipyard *cy, const char *path, GError **error);

/* The absolute path of something below the root. */
const char *chipyard_path(Chipyard *cy, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A path from one of FireSim's files, where a relative one starts in DEPLOY. */
const char *chipyard_deploy_path(Chipyard *cy, const char *path);

/* An absolute path as messages show it: relative to the root if it is below that. */
const char *chipyard_short_path(const Chipyard *cy, const char *path);

/* Where merlinfs keeps a file of its own about the checkout, out of sight of `git status`. */
const char *chipyard_private_path(Chipyard *cy, const char *name);

/* Whether `path` is what `present` was before the checkout was moved or copied. Either may be
 * NULL. */
bool chipyard_is_former_path(const Chipyard *cy, const char *path, const char *present);

/* A finding of `standing` that gives the error's message, and frees the error. */
Finding chipyard_finding(Chipyard *cy, Standing standing, GError **cause);

/* FireSim and Chipyard's makefiles paste paths and names into shells unquoted, so this refuses text
 * that a shell would not take for one plain word. */
bool chipyard_check_unquoted(const char *what, const char *text, GError **error);

/* Fails with the advice if the file is missing. A dry run only warns of that. */
bool chipyard_require_file(Plan *plan, const char *path, const char *advice, GError **error);

/* `argv` with Chipyard's env.sh loaded. The list belongs to the Chipyard. */
Words chipyard_command(Chipyard *cy, Words argv);
bool chipyard_require_env(Plan *plan, Chipyard *cy, GError **error);

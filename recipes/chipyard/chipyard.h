/* The user's Chipyard checkout, as one recipe sees it. */
#pragma once

#include "core/git/repo.h"
#include "core/plan/step.h"
#include "recipes/recipe.h"

#define FIRESIM "sims/firesim"
#define DEPLOY FIRESIM "/deploy"
#define MARSHAL "software/firemarshal"
#define IMAGES MARSHAL "/images/firechip"

typedef struct {
    Workspace *ws;
    const char *root;   /* NULL until chipyard_locate() */
    const char *name;   /* of the recipe's file; NULL if the command has no recipe */
    const Yaml *recipe; /* likewise */
    const char *mode;   /* likewise */
    bool is_in_job;     /* and so may leave notes in the checkout */
    Fd lock;
    GPtrArray *owned;
} Chipyard;

/* How far one step of a recipe has got. The strings belong to the Chipyard. */
typedef enum { STEP_TO_DO, STEP_DONE, STEP_STALE, STEP_RUNNING, STEP_FAILED } Standing;
typedef struct {
    Standing standing;
    const char *detail;
    int64_t time;         /* of its output; 0 if it has none */
    const char *argument; /* that it was last given, and needs again; or NULL */
} Finding;

Chipyard *chipyard_new(Workspace *ws);
void chipyard_free(Chipyard *cy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Chipyard, chipyard_free)

/* By the name of its file, or as in Merlin by its `name`. */
bool chipyard_choose(Chipyard *cy, const char *recipe, GError **error);

/* From --chipyard-root, $CHIPYARD_ROOT or the saved path. */
bool chipyard_locate(Chipyard *cy, const Args *args, GError **error);
bool chipyard_check_root(const char *root, GError **error);

/* Both, for the plan's command. The plan owns it. */
Chipyard *chipyard_for_plan(Plan *plan, GError **error);

/* What these give lives as long as the Chipyard. */
void *chipyard_own(Chipyard *cy, void *data, void (*destroy)(void *));
Json *chipyard_own_json(Chipyard *cy, Json *json);
Json *chipyard_read_json(Chipyard *cy, const char *path); /* NULL if it cannot be read */
const char *chipyard_text(Chipyard *cy, const char *format, ...) G_GNUC_PRINTF(2, 3);
const char *chipyard_path(Chipyard *cy, const char *format, ...) G_GNUC_PRINTF(2, 3);
const char *chipyard_short(const Chipyard *cy, const char *path);

/* Where merlinfs keeps a file of its own about the checkout, out of sight of `git status`. */
const char *chipyard_private_path(Chipyard *cy, const char *name);

/* A finding of `standing` that gives the error's message, and frees the error. */
Finding chipyard_finding(Chipyard *cy, Standing standing, GError **cause);

/* FireSim and Chipyard's makefiles paste paths and names into shells unquoted. */
bool check_unquoted(const char *what, const char *text, GError **error);

/* A dry run only warns of it. */
bool plan_require_file(Plan *plan, const char *path, const char *advice, GError **error);

/* `argv` with Chipyard's env.sh loaded. The list belongs to the Chipyard. */
Words chipyard_command(Chipyard *cy, Words argv);
bool chipyard_require_env(Plan *plan, Chipyard *cy, GError **error);

/* FireSim takes no locks. Whoever has any of these also keeps `checkout` away. */
enum {
    LOCK_SHARED = 1 << 0,
    LOCK_WHOLE = 1 << 1,
    LOCK_VIVADO = 1 << 2,
    LOCK_ELABORATION = 1 << 3, /* sbt, generated sources and FireMarshal's mount point */
    LOCK_CONFIG = 1 << 4,
};

/* Queues the plan's next steps for them within the workspace. */
void chipyard_hold(Plan *plan, const Chipyard *cy, int locks);
void chipyard_unhold(Plan *plan, const Chipyard *cy, int locks);

/* Comes to have exactly these, also against other workspaces. */
bool chipyard_lock(Step *step, Chipyard *cy, int locks, GError **error);

/* What goes to a node: an order for each command, and the list of a batch's orders.
 *
 * The node works in a scratch workspace. A file has the same name there as in the sender's
 * workspace; one from the sender's state directory is in SCRATCH_STATE, and any other in
 * OUTSIDE_FILES (core/op/workspace.h). */
#pragma once

#include "core/base/json.h"
#include "core/op/workspace.h"

#define SCRATCH_MARK "\x01" /* stands for the scratch workspace in `words` and `texts` */
#define SCRATCH_STATE OUTSIDE_FILES "/state"

/* It owns all that it points to. A set is a JSON object whose values are `true`. */
typedef struct {
    List *words;      /* the command */
    bool in_checkout; /* it works in the node's own workspace, not in the scratch one */
    bool no_cache;    /* it has --no-cache */

    /* Each of these goes by names in the scratch workspace. */
    Json *files;       /* the hash of each, by which the node finds it among the pieces */
    Json *programs;    /* the set of those files that are executable */
    Json *directories; /* the set of those that are sent whole */
    Json *texts;       /* the content of the target and of the recipe */

    /* The sender's IREE, as in a Tool. `iree_origin` is NULL if any will do. */
    char *iree_origin;
    char *iree_release;
    bool is_free_to_choose; /* it runs on a recipe's machine, and has no --build-dir */
    bool needs_onnxruntime; /* for its check */

    /* If the command compiles. */
    Json *fingerprint;  /* the `parts` of the sender's; see fingerprint.h */
    bool in_doubt;      /* the sender cannot tell all that the compile reads */
    bool runs_there;    /* the command is `run`, so the node runs what it compiles */
    Json *cached;       /* entries of the sender's cache by key, whose files are sent too */
    char *cpu_identity; /* the sender's, if the code is for that CPU */
    List *cpu_flags;    /* make any machine compile for it; none if the compiler did not tell */

    /* The sender's paths, which stand for the node's in messages. */
    char *root;
    char *state;
    char *output; /* the compile's output directory */
} Order;

Order *order_new(void);
void order_free(Order *order);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Order, order_free)

char *order_to_text(const Order *order);

/* What all the orders of a batch take from their sender. */
typedef struct {
    const char *public_key; /* to seal the report with */
    Json *variables;
    int niceness;
    mode_t umask;
} Sender;

typedef struct {
    Sender sender;
    GPtrArray *orders;
    Json *json; /* which `sender` points into */
} OrderList;

/* `orders` are from order_to_text(). */
GString *order_list_text(const Sender *sender, Words orders);
OrderList *order_list_parse(const GString *text, GError **error);
void order_list_free(OrderList *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OrderList, order_list_free)

/* The name in the scratch workspace of a path on the sender. */
char *scratch_name_of(const Workspace *sender, const char *path);

/* The reverse: the path on the sender of a name in the scratch workspace. */
char *sender_path_of(const Order *order, const char *name);

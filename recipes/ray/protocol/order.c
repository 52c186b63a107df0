#include "recipes/ray/protocol/order.h"

Order *order_new(void)
{
    Order *order = g_new(Order, 1);
    *order = (Order){.words = list_new(),
                     .files = json_object(),
                     .programs = json_object(),
                     .directories = json_object(),
                     .texts = json_object(),
                     .cpu_flags = list_new()};
    return order;
}

void order_free(Order *order)
{
    g_ptr_array_unref(order->words);
    json_decref(order->files);
    json_decref(order->programs);
    json_decref(order->directories);
    json_decref(order->texts);
    g_free(order->iree_origin);
    g_free(order->iree_release);
    json_decref(order->fingerprint);
    json_decref(order->cached);
    g_free(order->cpu_identity);
    g_ptr_array_unref(order->cpu_flags);
    g_free(order->root);
    g_free(order->state);
    g_free(order->output);
    g_free(order);
}

char *order_to_text(const Order *order)
{
    g_autoptr(Json) json = json_object();
    json_set_words(json, "words", list_words(order->words));
    json_set_bool(json, "in_checkout", order->in_checkout);
    json_set_bool(json, "no_cache", order->no_cache);
    json_set_value(json, "files", order->files);
    json_set_value(json, "programs", order->programs);
    json_set_value(json, "directories", order->directories);
    json_set_value(json, "texts", order->texts);
    json_set_optional_text(json, "iree_origin", order->iree_origin);
    json_set_optional_text(json, "iree_release", order->iree_release);
    json_set_optional_value(json, "fingerprint", order->fingerprint);
    json_set_bool(json, "is_free_to_choose", order->is_free_to_choose);
    json_set_bool(json, "needs_onnxruntime", order->needs_onnxruntime);
    json_set_bool(json, "in_doubt", order->in_doubt);
    json_set_bool(json, "runs_there", order->runs_there);
    json_set_optional_value(json, "cached", order->cached);
    json_set_optional_text(json, "cpu_identity", order->cpu_identity);
    json_set_words(json, "cpu_flags", list_words(order->cpu_flags));
    json_set_text(json, "root", order->root);
    json_set_text(json, "state", order->state);
    json_set_optional_text(json, "output", order->output);
    GString *text = g_string_new(NULL);
    json_append(text, json, JSON_COMPACT);
    return g_string_free(text, FALSE);
}

static Order *order_from_json(const Json *json)
{
    Order *order = g_new(Order, 1);
    *order = (Order){
        .words = json_to_list(json_object_get(json, "words")),
        .in_checkout = json_is_true(json_object_get(json, "in_checkout")),
        .no_cache = json_is_true(json_object_get(json, "no_cache")),
        .files = json_incref(json_object_get(json, "files")),
        .programs = json_incref(json_object_get(json, "programs")),
        .directories = json_incref(json_object_get(json, "directories")),
        .texts = json_incref(json_object_get(json, "texts")),
        .iree_origin = g_strdup(json_get_text(json, "iree_origin")),
        .iree_release = g_strdup(json_get_text(json, "iree_release")),
        .fingerprint = json_incref(json_object_get(json, "fingerprint")),
        .is_free_to_choose = json_is_true(json_object_get(json, "is_free_to_choose")),
        .needs_onnxruntime = json_is_true(json_object_get(json, "needs_onnxruntime")),
        .in_doubt = json_is_true(json_object_get(json, "in_doubt")),
        .runs_there = json_is_true(json_object_get(json, "runs_there")),
        .cached = json_incref(json_object_get(json, "cached")),
        .cpu_identity = g_strdup(json_get_text(json, "cpu_identity")),
        .cpu_flags = json_to_list(json_object_get(json, "cpu_flags")),
        .root = g_strdup(json_get_text(json, "root")),
        .state = g_strdup(json_get_text(json, "state")),
        .output = g_strdup(json_get_text(json, "output")),
    };
    return order;
}

GString *order_list_text(const Sender *sender, Words orders)
{
    g_autoptr(Json) json = json_object();
    json_set_text(json, "public_key", sender->public_key);
    json_set_value(json, "variables", sender->variables);
    json_set_int(json, "niceness", sender->niceness);
    json_set_int(json, "umask", sender->umask);
    g_autofree char *joined = g_strjoinv(",", (GStrv)orders);
    GString *text = g_string_new("{\"sender\":");
    json_append(text, json, JSON_COMPACT);
    g_string_append_printf(text, ",\"orders\":[%s]}", joined);
    return text;
}

OrderList *order_list_parse(const GString *text, GError **error)
{
    g_autoptr(Json) json = json_loadb(text->str, text->len, 0, NULL);
    const Json *sender = json_object_get(json, "sender");
    const Json *orders = json_object_get(json, "orders");
    if (!json_array_size(orders)) {
        fail(error, EINVAL, "the batch's orders are not JSON");
        return NULL;
    }
    OrderList *list = g_new(OrderList, 1);
    list->sender = (Sender){.public_key = json_get_text(sender, "public_key"),
                            .variables = json_object_get(sender, "variables"),
                            .niceness = (int)json_get_int(sender, "niceness"),
                            .umask = (mode_t)json_get_int(sender, "umask")};
    list->orders = g_ptr_array_new_with_free_func((GDestroyNotify)order_free);
    for (size_t i = 0; i < json_array_size(orders); i++)
        g_ptr_array_add(list->orders, order_from_json(json_array_get(orders, i)));
    list->json = g_steal_pointer(&json);
    return list;
}

void order_list_free(OrderList *list)
{
    g_ptr_array_unref(list->orders);
    json_decref(list->json);
    g_free(list);
}

char *scratch_name_of(const Workspace *sender, const char *path)
{
    const char *in_state = path_below(path, sender->state);
    if (in_state)
        return path_join(SCRATCH_STATE, in_state);
    const char *in_root = path_below(path, sender->root);
    return in_root ? g_strdup(in_root) : path_join(OUTSIDE_FILES, path);
}

char *sender_path_of(const Order *order, const char *name)
{
    const char *in_state = path_below(name, SCRATCH_STATE);
    if (in_state)
        return path_join(order->state, in_state);
    const char *outside = path_below(name, OUTSIDE_FILES);
    return outside ? path_join("/", outside) : path_join(order->root, name);
}

#include "core/plan/link_message.h"

static const char *const first_keys[LINK_UNKNOWN] = {
    [LINK_LOOK] = "look",
    [LINK_WATCH] = "watch",
    [LINK_WATCH_CHILDREN] = "watch_children",
    [LINK_CHANGED] = "changed",
    [LINK_ENDED] = "ended",
    [LINK_CLAIM] = "job",
    [LINK_WAITING] = "waiting",
    [LINK_GRANTED] = "granted",
    [LINK_SUPERVISE] = "supervise",
};

static void write_claim(Json *object, const LinkMessage *claim)
{
    json_object_set_new(object, "holds", needs_to_json(claim->holds));
    if (claim->wants)
        json_object_set_new(object, "wants", needs_to_json(claim->wants));
    json_set_optional_text(object, "bound_for", claim->next_device);
    json_set_bool(object, "worker", claim->is_worker);
    json_set_bool(object, "started", claim->has_started);
}

static void read_claim(const Json *object, LinkMessage *claim)
{
    claim->holds = needs_from_json(json_object_get(object, "holds"));
    claim->wants = needs_from_json(json_object_get(object, "wants"));
    claim->next_device = g_strdup(json_get_text(object, "bound_for"));
    claim->is_worker = json_is_true(json_object_get(object, "worker"));
    claim->has_started = json_is_true(json_object_get(object, "started"));
}

Json *link_message_to_json(const LinkMessage *message)
{
    Json *object = json_object();
    const char *key = first_keys[message->kind];
    if (message->kind == LINK_WAITING)
        json_set_text(object, key, message->reason);
    else if (message->kind == LINK_GRANTED)
        json_object_set_new(object, key, needs_to_json(message->holds));
    else
        json_set_int(object, key, message->job);
    if (message->kind == LINK_CLAIM)
        write_claim(object, message);
    return object;
}

static LinkMessageKind kind_named(const char *key)
{
    LinkMessageKind kind = LINK_LOOK;
    while (kind < LINK_UNKNOWN && !streq(first_keys[kind], key))
        kind++;
    return kind;
}

LinkMessage *link_message_from_json(Json *object)
{
    void *first = json_object_iter(object);
    Json *value = json_object_iter_value(first);
    LinkMessage *message = g_new0(LinkMessage, 1);
    message->kind = kind_named(json_object_iter_key(first));
    if (message->kind == LINK_WAITING)
        message->reason = g_strdup(json_string_value(value));
    else if (message->kind == LINK_GRANTED)
        message->holds = needs_from_json(value);
    else
        message->job = json_integer_value(value);
    if (message->kind == LINK_CLAIM)
        read_claim(object, message);
    return message;
}

void link_message_free(LinkMessage *message)
{
    needs_free(message->holds);
    needs_free(message->wants);
    g_free((char *)message->reason);
    g_free((char *)message->next_device);
    g_free(message);
}

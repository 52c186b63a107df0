#include "fs/tree/pattern.h"

#include "core/op/program.h"
#include "fs/tree/common_files.h"
#include "fs/tree/trigger.h"

static const Collection *collection_in(const Subject *subject, const char *name)
{
    FOR_EACH_ROW (Collection, collection, subject ? subject->collections : NULL, name)
        if (streq(collection->name, name))
            return collection;
    return NULL;
}

const Collection *pattern_collection(const Subject *subject, const char *name)
{
    const Collection *own = collection_in(subject, name);
    if (own)
        return own;
    FOR_EACH_SUBJECT (other) {
        const Collection *found = collection_in(other, name);
        if (found)
            return found;
    }
    return NULL;
}

static const Collection *collection_in_braces(const Subject *subject, const char *braced)
{
    g_autofree char *name = g_strndup(braced + 1, strlen(braced) - 2);
    const Collection *collection = pattern_collection(subject, name);
    if (!collection)
        g_error("a path has %s, but no subject has such a collection", braced);
    return collection;
}

static Pattern *pattern_new(const Subject *subject, const char *name)
{
    Pattern *pattern = g_new(Pattern, 1);
    *pattern = (Pattern){.name = g_strdup(name), .children = g_ptr_array_new()};
    if (name[0] == '{')
        pattern->collection = collection_in_braces(subject, name);
    return pattern;
}

static Pattern *named_child(const Pattern *directory, const char *name)
{
    FOR_EACH (Pattern, child, directory->children)
        if (streq(child->name, name))
            return child;
    return NULL;
}

static Pattern *add_path(Pattern *pattern, const Subject *subject, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    FOR_EACH_WORD (name, names) {
        Pattern *child = named_child(pattern, name);
        if (!child) {
            child = pattern_new(subject, name);
            g_ptr_array_add(pattern->children, child);
        }
        pattern = child;
    }
    return pattern;
}

static View view_of_operation(const Operation *op)
{
    View view = {.path = op->path, .help = op->summary};
    if (op->flags & OP_WRITE) {
        view.show = trigger_show_usage;
        view.control = trigger_fire;
        return view;
    }
    view.show = op->answer;
    if (op->flags & OP_SLOW)
        view.flags |= VIEW_SLOW;
    if (op->flags & OP_LIVE)
        view.flags |= VIEW_LIVE;
    return view;
}

static void add_subject(Pattern *root, const Subject *subject)
{
    FOR_EACH_ROW (View, view, subject->views, path) {
        Pattern *pattern = add_path(root, subject, view->path);
        pattern->view = *view;
    }
    FOR_EACH_ROW (Operation, op, subject->operations, name) {
        if (!op->path)
            continue;
        Pattern *pattern = add_path(root, subject, op->path);
        pattern->op = op;
        pattern->view = view_of_operation(op);
    }
}

static void add_missing(Pattern *directory, const View *views)
{
    FOR_EACH_ROW (View, view, views, path) {
        if (named_child(directory, view->path))
            continue;
        Pattern *added = add_path(directory, NULL, view->path);
        added->view = *view;
        added->is_common = true;
    }
}

static void add_common_files(Pattern *directory)
{
    bool has_setting = false;
    FOR_EACH (Pattern, child, directory->children) {
        directory->is_place |= child->view.control == trigger_fire;
        has_setting |= child->view.store != NULL;
        add_common_files(child);
    }
    if (directory->is_place || has_setting)
        add_missing(directory, writable_directory_views);
    if (directory->is_place)
        add_missing(directory, place_views);
}

const Pattern *pattern_root(void)
{
    static Pattern root;
    if (root.children)
        return &root;
    root.children = g_ptr_array_new();
    add_missing(&root, root_views);
    FOR_EACH_SUBJECT (subject)
        add_subject(&root, subject);
    add_common_files(&root);
    return &root;
}

const Pattern *pattern_child(const Pattern *directory, const char *name)
{
    const Pattern *members = NULL;
    FOR_EACH (const Pattern, child, directory->children) {
        if (child->collection)
            members = child;
        else if (streq(child->name, name))
            return child;
    }
    return members;
}

const Pattern *pattern_find(const char *path)
{
    const Pattern *pattern = pattern_root();
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    FOR_EACH_WORD (name, names)
        if (pattern)
            pattern = pattern_child(pattern, name);
    return pattern;
}

char *tree_path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? g_strndup(path, (size_t)(slash - path)) : g_strdup("");
}

bool pattern_is_writable(const Pattern *pattern)
{
    return pattern->view.store || pattern->view.control;
}

bool pattern_is_directory(const Pattern *pattern)
{
    const View *view = &pattern->view;
    return !view->show && !view->file && !view->link && !pattern_is_writable(pattern) &&
           !(view->flags & VIEW_WAITS);
}

bool pattern_is_job(const Pattern *pattern)
{
    return pattern->collection && streq(pattern->collection->name, "job");
}

mode_t pattern_mode(const Pattern *pattern)
{
    if (pattern_is_directory(pattern))
        return S_IFDIR | 0755;
    if (pattern->view.link)
        return S_IFLNK | 0777;
    return S_IFREG | (pattern_is_writable(pattern) ? 0644 : 0444);
}

const char *pattern_use(const Pattern *pattern)
{
    if (trigger_takes_touch(pattern->op))
        return "touch";
    if (pattern->view.control)
        return "write";
    if (pattern->view.store)
        return "set";
    if (pattern->view.link)
        return "link";
    return pattern_is_directory(pattern) ? "" : "read";
}

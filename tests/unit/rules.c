/* Checks targetgen's rules without a spec, and so in every branch.
 *
 * Where rules.c expands a rule into a value, this expands it into an outline of all the values that
 * it can have. An outline is a JSON object with
 *
 *   keys    the outline below each key that the value can have
 *   words   the strings that it can be, as the keys of an object
 *   any     true if it can also be any other string
 *
 * A list has the outline of its items, and a condition the union of its branches. A path must lead
 * through the scope's outline, and the words after `is` must be among those that it leads to. */
#include "targets/merlin/targetgen/rules.h"

#include "core/base/embedded.h"
#include "targets/merlin/targetgen/notation.h"
#include "targets/merlin/targetgen/spec.h"
#include "targets/merlin/targetgen/template.h"

typedef struct {
    const char *changed_path; /* a file to read from `changed_text` instead; or NULL */
    const char *changed_text;
    List *checked; /* each template's path, and `PATH: KEY` of each rule at the top of a file */
    GError *error; /* the first */
} Checker;

static Json *outline_new(void)
{
    return json_pack("{s{} s{}}", "keys", "words");
}

static Json *outline_of_any(void)
{
    Json *outline = outline_new();
    json_object_set(outline, "any", json_true());
    return outline;
}

/* Takes `other`. */
static void unite(Json *outline, Json *other)
{
    json_object_update_recursive(outline, other);
    json_decref(other);
}

/* Takes `below`. */
static void set_key(Json *outline, const char *key, Json *below)
{
    json_object_set_new(json_object_get(outline, "keys"), key, below);
}

static Json *get_key(const Json *outline, const char *key)
{
    return json_object_get(json_object_get(outline, "keys"), key);
}

static void add_word(Json *outline, const char *word)
{
    json_object_set(json_object_get(outline, "words"), word, json_true());
}

/* A scope that shares the outlines of its names with `scope`. */
static Json *inner_scope(const Json *scope)
{
    Json *inner = outline_new();
    json_object_update(json_object_get(inner, "keys"), json_object_get(scope, "keys"));
    return inner;
}

/* Adds the dotted path, and gives the outline at its end. */
static Json *make_path(Json *outline, const char *path)
{
    g_auto(GStrv) keys = g_strsplit(path, ".", -1);
    FOR_EACH_WORD (key, keys) {
        if (!get_key(outline, key))
            set_key(outline, key, outline_new());
        outline = get_key(outline, key);
    }
    return outline;
}

static void declare(Json *scope, Words paths)
{
    FOR_EACH_WORD (path, paths)
        unite(make_path(scope, path), outline_of_any());
}

static void declare_fields(Json *scope, const Field *fields)
{
    FOR_EACH_ROW (Field, field, fields, path) {
        if (!field->choices)
            declare(scope, WORDS(field->path));
        FOR_EACH_WORD (choice, field->choices)
            add_word(make_path(scope, field->path), choice);
    }
}

/* Where to set an error: nowhere, after the first. */
static GError **error_of(Checker *checker)
{
    return checker->error ? NULL : &checker->error;
}

static const char *text_of(const Checker *checker, const char *path)
{
    return streq(path, checker->changed_path) ? checker->changed_text : embedded_text(path);
}

/* A copy of the outline at that path; an empty one after an error. */
static Json *follow(Checker *checker, const char *file, const char *path, const Json *outline)
{
    g_auto(GStrv) keys = g_strsplit(path, ".", -1);
    FOR_EACH_WORD (key, keys)
        outline = get_key(outline, key);
    if (outline)
        return json_deep_copy(outline);
    fail(error_of(checker), EINVAL, "%s: nothing declares the path %s", file, path);
    return outline_new();
}

static Json *check_text(Checker *checker, const Template *template, const Json *scope)
{
    g_autoptr(List) paths = list_new();
    template_check(template, paths, error_of(checker));
    FOR_EACH (const char, path, paths) {
        g_autoptr(Json) outline = follow(checker, template->file, path, scope);
        g_autofree char *alone = g_strdup_printf("{{ %s }}", path);
        if (streq(template->text, alone))
            return g_steal_pointer(&outline);
    }
    if (paths->len)
        return outline_of_any();
    Json *outline = outline_new();
    add_word(outline, template->text);
    return outline;
}

static Json *check_file(Checker *checker, const Yaml *name, const Json *scope)
{
    g_autofree char *path = g_strconcat(TEMPLATES_DIRECTORY "/", name->text, ".in", NULL);
    Template template = {.file = path, .line = 1, .text = text_of(checker, path)};
    list_add(checker->checked, path);
    if (template.text)
        return check_text(checker, &template, scope);
    fail(error_of(checker), ENOENT, "%s: there is no template %s", name->file, name->text);
    return outline_new();
}

static void check_test(Checker *checker, const char *file, const Test *test, const Json *scope)
{
    g_autoptr(Json) outline = follow(checker, file, test->path, scope);
    if (test->kind != TEST_IS || json_object_get(outline, "any"))
        return;
    FOR_EACH (const char, word, test->words)
        if (!json_object_get(json_object_get(outline, "words"), word))
            fail(error_of(checker), EINVAL, "%s: %s is never %s", file, test->path, word);
}

static void check_condition(Checker *checker, const Yaml *condition, const Json *scope)
{
    g_autoptr(GPtrArray) tests = notation_read_tests(condition, error_of(checker));
    FOR_EACH (const Test, test, tests)
        check_test(checker, condition->file, test, scope);
}

static void declare_loop(Checker *checker, const Yaml *loop, Json *scope)
{
    g_autofree char *name = NULL;
    g_autofree char *path = NULL;
    if (!notation_read_loop(loop, &name, &path, error_of(checker)))
        return;
    Json *item = follow(checker, loop->file, path, scope);
    Json *state = outline_new();
    set_key(state, "index", outline_of_any());
    set_key(state, "previous", json_incref(item));
    set_key(scope, name, item);
    set_key(scope, "loop", state);
}

static Json *check_rule(Checker *checker, const Yaml *rule, const Json *scope);

static Json *check_ordinary_keys(Checker *checker, const Yaml *rule, const Json *scope)
{
    Json *outline = outline_new();
    FOR_EACH (const Yaml, key, rule->keys) {
        if (notation_is_keyword(key->text))
            continue;
        json_decref(check_rule(checker, key, scope));
        set_key(outline, key->text, check_rule(checker, rule->items->pdata[key_index], scope));
    }
    return outline;
}

static Json *check_map(Checker *checker, const Yaml *rule, const Json *scope)
{
    Keywords keywords;
    if (!notation_read_keywords(rule, &keywords, error_of(checker)))
        return outline_new();
    if (keywords.template)
        return check_file(checker, keywords.template, scope);
    g_autoptr(Json) inner = inner_scope(scope);
    if (keywords.condition)
        check_condition(checker, keywords.condition, scope);
    if (keywords.loop)
        declare_loop(checker, keywords.loop, inner);
    Json *outline = check_ordinary_keys(checker, rule, inner);
    unite(outline, check_rule(checker, keywords.then, inner));
    unite(outline, check_rule(checker, keywords.otherwise, inner));
    return outline;
}

static Json *check_rule(Checker *checker, const Yaml *rule, const Json *scope)
{
    if (!rule || checker->error)
        return outline_new();
    if (rule->kind == YAML_MAP)
        return check_map(checker, rule, scope);
    if (rule->kind == YAML_STRING) {
        Template template = {.file = rule->file, .line = rule->line, .text = rule->text};
        return check_text(checker, &template, scope);
    }
    Json *outline = outline_new();
    FOR_EACH (const Yaml, item, rule->items)
        unite(outline, check_rule(checker, item, scope));
    return outline;
}

static YamlDoc *load(const Checker *checker, const char *file)
{
    g_autofree char *path = g_strconcat(RULES_DIRECTORY "/", file, ".yaml", NULL);
    g_autoptr(GString) text = g_string_new(text_of(checker, path));
    GError *error = NULL;
    YamlDoc *doc = yaml_parse_once(path, text, &error);
    g_assert_no_error(error);
    return doc;
}

static Json *check_key(Checker *checker, const YamlDoc *doc, const char *key, const Json *scope)
{
    list_addf(checker->checked, "%s: %s", doc->file, key);
    return check_rule(checker, yaml_get(doc->root, key), scope);
}

/* As rules_apply(). */
static void apply(Checker *checker, const char *file, Json *scope)
{
    g_autoptr(YamlDoc) doc = load(checker, file);
    FOR_EACH (const Yaml, key, doc->root->keys)
        set_key(scope, key->text, check_key(checker, doc, key->text, scope));
}

/* As rules_value() and rules_report(). */
static void evaluate(Checker *checker, const char *file, Words keys, const Json *scope)
{
    g_autoptr(YamlDoc) doc = load(checker, file);
    FOR_EACH_WORD (key, keys)
        json_decref(check_key(checker, doc, key, scope));
}

/* As generate.c. */
static void check_generating(Checker *checker, const Json *spec)
{
    g_autoptr(Json) scope = inner_scope(spec);
    declare(scope, WORDS("directory", "out"));
    apply(checker, "tasks", scope);
    apply(checker, "views", scope);
    evaluate(checker, "reports", WORDS("plan"), scope);
    apply(checker, "scaffolds", scope);
    apply(checker, "generate", scope);
    evaluate(checker, "reports", WORDS("generate"), scope);
    apply(checker, "mutation", scope);
    evaluate(checker, "reports", WORDS("mutation"), scope);
}

/* As bundle.c. Gives the outline of a task. */
static Json *check_prompts(Checker *checker, const Json *spec)
{
    g_autoptr(Json) scope = inner_scope(spec);
    declare(scope, WORDS("prompt_backend", "agent"));
    apply(checker, "tasks", scope);
    apply(checker, "capabilities", scope);
    set_key(scope, "task", json_incref(get_key(scope, "task_graph")));
    apply(checker, "fragment", scope);
    declare(scope,
            WORDS("fragments.source", "fragments.scope", "fragments.section", "fragments.merge"));
    apply(checker, "prompt", scope);
    apply(checker, "packet", scope);
    return json_incref(get_key(scope, "task"));
}

/* As execution.c, saving.c and stages.c. */
static void check_execution(Checker *checker, Json *task)
{
    g_autoptr(Json) scope = outline_new();
    evaluate(checker, "execution", WORDS("task_state"), scope);
    set_key(scope, "task", json_incref(task));
    evaluate(checker, "execution", WORDS("brief"), scope);
    declare(scope, WORDS("target", "stage", "prompt", "response"));
    evaluate(checker, "execution", WORDS("logs", "request", "questions"), scope);
}

/* As progress.c. */
static void check_progress(Checker *checker)
{
    g_autoptr(Json) scope = outline_new();
    declare(scope, WORDS("target"));
    evaluate(checker, "reports", WORDS("not_begun"), scope);
    declare(scope, WORDS("workflow", "prompt_backend", "current_task", "current_stage",
                         "open_question_id", "directory"));
    FOR_EACH_WORD (name, WORDS("task", "tasks"))
        declare(make_path(scope, name),
                WORDS("id", "status", "current_stage", "execution_adapter", "note"));
    FOR_EACH_WORD (name, WORDS("request", "requests"))
        declare(make_path(scope, name),
                WORDS("id", "status", "question", "recommended_option", "selected_option",
                      "options.id", "options.description"));
    evaluate(checker, "reports", WORDS("progress", "details", "question", "answer"), scope);
}

/* Each file in the scope that the C code gives it. */
static void check_all(Checker *checker)
{
    g_autoptr(Json) spec = outline_new();
    declare_fields(spec, capability_fields);
    g_autoptr(Json) overlay = outline_new();
    declare_fields(overlay, overlay_fields);
    set_key(spec, "deployment", json_incref(get_key(overlay, "deployment")));
    declare(spec, WORDS("spec_paths"));
    apply(checker, "plan", spec);
    evaluate(checker, "reports", WORDS("validate", "explain"), spec);
    check_generating(checker, spec);
    g_autoptr(Json) task = check_prompts(checker, spec);
    check_execution(checker, task);
    check_progress(checker);
}

static void expect_checked(const List *checked, const char *name)
{
    if (!list_has(checked, name))
        g_error("check_all() does not reach %s", name);
}

static void expect_keys_checked(const Checker *checker, const char *file)
{
    g_autoptr(YamlDoc) doc = load(checker, file);
    FOR_EACH (const Yaml, key, doc->root->keys) {
        g_autofree char *name = g_strdup_printf("%s: %s", doc->file, key->text);
        expect_checked(checker->checked, name);
    }
}

static void every_rule_and_template_is_sound(void)
{
    g_autoptr(List) checked = list_new();
    Checker checker = {.checked = checked};
    check_all(&checker);
    g_assert_no_error(checker.error);
    g_autoptr(List) files = embedded_list(RULES_DIRECTORY, ".yaml");
    FOR_EACH (const char, file, files)
        expect_keys_checked(&checker, file);
    FOR_EACH_ROW (Embedded, file, embedded_files, path)
        if (g_str_has_prefix(file->path, TEMPLATES_DIRECTORY))
            expect_checked(checked, file->path);
}

/* The first error once `path` has that text; NULL if there is none. */
static char *error_with(const char *path, const GString *text)
{
    g_autoptr(List) checked = list_new();
    Checker checker = {.changed_path = path, .changed_text = text->str, .checked = checked};
    check_all(&checker);
    g_autoptr(GError) error = checker.error;
    return error ? g_strdup(error->message) : NULL;
}

/* Misspells the path in every test and loop of the file, and in a sample of its expressions. */
static int misspell_paths(const Embedded *file)
{
    g_autoptr(GRegex) regex =
        g_regex_new("(\\{\\{ |\\bif: |\\bfor: \\w+ in |\\bor (?=\\w+\\.\\w))([\\w.]+)", 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int count = 0;
    for (g_regex_match(regex, file->text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        int start = 0, end = 0;
        g_match_info_fetch_pos(match, 0, &start, &end);
        if (file->text[start] == '{' && g_test_rand_int_range(0, 5))
            continue;
        g_autoptr(GString) text = g_string_insert_c(g_string_new(file->text), end, 'x');
        g_autofree char *path = g_match_info_fetch(match, 2);
        g_autofree char *expected =
            g_strdup_printf("%s: nothing declares the path %sx", file->path, path);
        g_autofree char *found = error_with(file->path, text);
        g_assert_cmpstr(found, ==, expected);
        count++;
    }
    return count;
}

static void a_misspelt_path_is_found_in_any_branch(void)
{
    int count = 0;
    FOR_EACH_ROW (Embedded, file, embedded_files, path)
        if (g_str_has_prefix(file->path, RULES_DIRECTORY) ||
            g_str_has_prefix(file->path, TEMPLATES_DIRECTORY))
            count += misspell_paths(file);
    g_assert_cmpint(count, >, 100);
}

/* The first error once plan.yaml has one more rule. */
static char *error_with_rule(const char *rule)
{
    const char *path = RULES_DIRECTORY "/plan.yaml";
    g_autoptr(GString) text = g_string_new(embedded_text(path));
    g_string_append_printf(text, "added: %s\n", rule);
    return error_with(path, text);
}

static void keywords_may_come_in_any_order(void)
{
    FOR_EACH_WORD (rule, WORDS("{else: b, then: a, if: deployment.mode is board}",
                               "{name: '{{ style.name }}', for: style in styles}"))
        g_assert_null(error_with_rule(rule));
}

static void other_slips_are_found(void)
{
    const struct {
        const char *rule, *problem;
    } cases[] = {
        {"{if: deployment.mode is bored, then: a}", "deployment.mode is never bored"},
        {"{if: styles.name is runtime-hal, then: a}", "styles.name is never runtime-hal"},
        {"{if: deployment.mode was board, then: a}", "a test is"},
        {"{if: deployment, then: a, esle: b}", "either `then` or ordinary keys"},
        {"{iff: deployment, then: a}", "`then` needs"},
        {"{for: style in styles, then: a, else: b}", "`else` needs"},
        {"{for: style in styles, if: style.name, then: a}", "one of `if` and `for`"},
        {"{for: style of styles, then: a}", "a loop is"},
        {"[{for: style in styles, then: a}, '{{ style }}']", "nothing declares the path style"},
        {"{template: missing}", "there is no template missing"},
        {"'{{ styles | coma_list }}'", "unknown filter 'coma_list'"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *found = error_with_rule(cases[i].rule);
        if (!found || !strstr(found, cases[i].problem))
            g_error("%s gave: %s", cases[i].rule, found ? found : "no error");
    }
}

/* This holds the C code to the scopes that are declared above. */
static void expanding_tells_null_from_undeclared(void)
{
    g_autoptr(Json) left_out = json_pack("{sn}", "request");
    g_assert_null(rules_value("reports", "question", left_out));
    if (g_test_subprocess()) {
        g_autoptr(Json) misspelt = json_pack("{s{ss}}", "request", "statsu", "open");
        json_decref(rules_value("reports", "question", misspelt));
        return;
    }
    g_test_trap_subprocess(NULL, 0, 0);
    g_test_trap_assert_failed();
    g_test_trap_assert_stderr("*rules/reports.yaml:*: request.status: unknown name 'status'*");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/rules/sound", every_rule_and_template_is_sound);
    g_test_add_func("/rules/misspelt-path", a_misspelt_path_is_found_in_any_branch);
    g_test_add_func("/rules/any-order", keywords_may_come_in_any_order);
    g_test_add_func("/rules/other-slips", other_slips_are_found);
    g_test_add_func("/rules/undeclared", expanding_tells_null_from_undeclared);
    return g_test_run();
}

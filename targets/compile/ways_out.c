#include "targets/compile/ways_out.h"

#include "core/base/text.h"
#include "targets/compile/flag_parser.h"
#include "targets/compile/import.h"
#include "targets/compile/releases.h"
#include "targets/model/dims.h"
#include "targets/model/mlir_bytecode.h"

#define FETCH_AGAIN "download or copy it again; from Git LFS, `git lfs pull` fetches it"
#define IS_DYNAMIC "the model has dynamic dimensions, and many compile only with fixed ones: "
#define OLD_FORMS "IREE lacks many operators' old forms"

/* What an operation can have of a thread's stack, less some for its callers: a worker of IREE's
 * local-task has 128 KiB, and a main thread on Linux has 8 MiB. */
#define WORKER_STACK (112 << 10)
#define MAIN_STACK (7 << 20)

/* The values of the flags whose names match a regular expression, in order. */
static List *flag_values(const Failure *failure, const char *names)
{
    List *values = list_new();
    g_autoptr(ParsedFlags) parsed = flags_parse(failure->flags, NULL);
    FOR_EACH (const Flag, flag, parsed ? parsed->flags : NULL)
        if (flag->name && g_regex_match_simple(names, flag->name, 0, 0))
            list_add(values, flag->value);
    return values;
}

/* The options that turn off each kind of data tiling that is on; NULL if none is. */
static char *without_data_tiling(const Failure *failure)
{
    g_autoptr(List) options = list_new();
    FOR_EACH_WORD (stage, WORDS("opt", "global-opt", "dispatch-creation")) {
        g_autofree char *name = g_strdup_printf("iree-%s-data-tiling", stage);
        g_autofree char *pattern = g_strdup_printf("^%s$", name);
        g_autoptr(List) values = flag_values(failure, pattern);
        const char *last = values->len ? values->pdata[values->len - 1] : "false";
        if (!g_strv_contains(WORDS("false", "0"), last))
            list_addf(options, COMPILE_ARG "--%s=false", name);
    }
    return options->len ? list_join(options, " ") : NULL;
}

static bool input_has(const Failure *failure, const char *text)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(failure->input, FALSE, NULL);
    const char *content = file ? g_mapped_file_get_contents(file) : NULL;
    return content && memmem(content, g_mapped_file_get_length(file), text, strlen(text));
}

static const char *other_release(const Failure *failure)
{
    const char *release = failure->tool->release;
    if (release && strverscmp(release, DEFAULT_RELEASE) >= 0)
        return "another release of IREE (`merlinfs setup iree --iree-version V`, "
               "--build-dir " STOCK_PREFIX "V)";
    return "IREE " DEFAULT_RELEASE
           " (`merlinfs setup iree`, --build-dir " STOCK_PREFIX DEFAULT_RELEASE ")";
}

char *advise_on_unknown_name(const Failure *failure)
{
    g_autofree char *complaint = list_join(failure->lines, "\n");
    char *replacement = releases_way_out(failure->tool, complaint);
    if (replacement)
        return replacement;
    /* The guess comes second: for a flag that was renamed, it is some other flag. */
    g_auto(GStrv) guess = text_match(GUESS "([^=']+)", complaint);
    g_autofree char *question = guess ? g_strdup_printf("did you mean %s? If", guess[1]) : NULL;
    return g_strdup_printf("%s it is spelt right, it takes another compiler: %s; or, for Merlin's "
                           "plugins, " TOOL_BUILD_ADVICE,
                           question ? question : "if", other_release(failure));
}

char *advise_on_missing_archive(const Failure *failure)
{
    return g_strdup_printf("name a file that you can read; a relative path starts at %s",
                           failure->ws->root);
}

/* The compiler does not say which file it was. */
char *advise_on_damaged_archive(const Failure *failure)
{
    g_autoptr(List) files = flag_values(failure, "^iree-(opt-import-parameters|parameter-import)$");
    g_autofree char *names = list_join(files, " or ");
    return g_strdup_printf("%s is cut short or has other content; " FETCH_AGAIN,
                           files->len ? names : "the file");
}

char *advise_on_import(const Failure *failure)
{
    g_autoptr(Interface) interface = interface_read(failure->ws, failure->input, NULL);
    if (!interface)
        return g_strdup("is it a whole ONNX model? If not, " FETCH_AGAIN);
    return g_strdup_printf("the log has the importer's traceback; try %s", other_release(failure));
}

char *advise_on_bytecode(const Failure *failure)
{
    g_autofree char *reader = mlir_bytecode_find_reader(failure->ws, failure->input);
    if (reader && !streq(reader, failure->tool->origin))
        return g_strdup_printf("add --build-dir %s, which reads it, or export the model as text",
                               reader);
    return g_strdup("export the model as text, or use the release that wrote it (`merlinfs setup "
                    "iree --iree-version V`, --build-dir " STOCK_PREFIX "V)");
}

/* Several operations may be over the limit. */
static guint64 most_stack_needed(const List *lines)
{
    guint64 most = 0;
    FOR_EACH (const char, line, lines) {
        g_auto(GStrv) size = text_match("Got (\\d+) bytes", line);
        guint64 bytes = size ? g_ascii_strtoull(size[1], NULL, 10) : 0;
        most = MAX(most, bytes);
    }
    return most;
}

char *advise_on_stack(const Failure *failure)
{
    guint64 needed = most_stack_needed(failure->lines);
    if (!needed || needed > MAIN_STACK)
        return g_strdup_printf("no thread has that much, so a higher limit is no cure; make the "
                               "operation's tensors or tile sizes smaller, or try %s",
                               other_release(failure));
    /* The flag takes only powers of two. */
    guint limit = 1U << g_bit_storage(needed - 1);
    const char *device = needed > WORKER_STACK ? ", and run it with --device local-sync, since the "
                                                 "threads of local-task have 128 KiB of stack"
                                               : "";
    return g_strdup_printf("add " COMPILE_ARG "--iree-llvmcpu-stack-allocation-limit=%u%s", limit,
                           device);
}

/* --iree-llvmcpu-fail-on-large-vector=false is no way out: LLVM then takes minutes, or more. */
char *advise_on_large_vectors(const Failure *failure)
{
    g_autoptr(List) specs =
        flag_values(failure, "tuning-spec-path|transform-|substitute-executable-(source|conf)");
    if (specs->len || input_has(failure, "lowering_config"))
        return g_strdup("make the tile sizes of that operation smaller (the vector_ ones in its "
                        "lowering_config), or leave them to the compiler");
    g_autofree char *untiled = without_data_tiling(failure);
    if (untiled)
        return g_strdup_printf(
            "data tiling chose those tile sizes; add %s, or keep it and try " COMPILE_ARG
            "--iree-llvmcpu-enable-ukernels=all " COMPILE_ARG LINK_MICROKERNELS,
            untiled);
    return g_strdup_printf("give that operation smaller tile sizes with " COMPILE_ARG
                           "--iree-codegen-tuning-spec-path=FILE, or try %s",
                           other_release(failure));
}

char *advise_on_operator(const Failure *failure)
{
    int opset = failure->interface ? failure->interface->opset : 0;
    bool is_old = opset && opset < IMPORT_OPSET;
    if (is_old && failure->onnx)
        return g_strdup_printf("the model could not be converted from opset %d, and " OLD_FORMS
                               "; export it at opset %d or later",
                               opset, IMPORT_OPSET);
    if (is_old)
        return g_strdup_printf("this MLIR was imported at opset %d, and " OLD_FORMS
                               "; give the .onnx, which is then converted to opset %d",
                               opset, IMPORT_OPSET);
    return g_strdup_printf("export the model without it, or with constants for its axes, sizes "
                           "and pads if it has such inputs; or try %s",
                           other_release(failure));
}

char *advise_on_compiler_fault(const Failure *failure)
{
    g_autofree char *untiled = without_data_tiling(failure);
    if (untiled)
        return g_strdup_printf("try %s, or %s", untiled, other_release(failure));
    return g_strdup_printf("try %s", other_release(failure));
}

char *advise_on_fixed_shapes(const Failure *failure)
{
    if (!failure->dims || !failure->dims->len)
        return NULL;
    g_autofree char *sizes = list_join(failure->dims, ", ");
    return g_strdup_printf("the model was given the sizes %s, which may not suit it", sizes);
}

static const Function *first_function(const Interface *interface)
{
    return interface ? array_item(interface->functions, 0) : NULL;
}

/* The MLIR shows which dimensions --dim has left dynamic, and the .onnx has their names. */
static void add_dynamic_names(List *names, const Port *compiled, const Port *named)
{
    for (int axis = 0; axis < MIN(compiled->type.rank, named->type.rank); axis++) {
        if (compiled->type.dims[axis] != DYNAMIC)
            continue;
        g_autofree char *name = dim_name(named, axis);
        if (!list_has(names, name))
            list_add(names, name);
    }
}

char *advise_on_dynamic_shapes(const Failure *failure)
{
    if (!interface_has_dynamic_input(failure->interface))
        return NULL;
    if (!failure->onnx)
        return g_strdup(IS_DYNAMIC "export it with fixed shapes, or give its .onnx with --dim");
    g_autoptr(Interface) source = interface_read(failure->ws, failure->onnx, NULL);
    const Function *compiled = first_function(failure->interface);
    const Function *named = first_function(source);
    g_autoptr(List) names = list_new();
    for (guint i = 0; named && i < MIN(compiled->inputs->len, named->inputs->len); i++)
        add_dynamic_names(names, compiled->inputs->pdata[i], named->inputs->pdata[i]);
    if (!names->len)
        list_add(names, "NAME");

    GString *advice = g_string_new(IS_DYNAMIC "try");
    FOR_EACH (const char, name, names) {
        g_autofree char *option = dim_option_text(name);
        g_string_append_printf(advice, " %s", option);
    }
    return g_string_free(advice, FALSE);
}

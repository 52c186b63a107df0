#include "targets/merlin/targetgen/spec.h"

#include "targets/merlin/targetgen/rules.h"

#define BYTES_PER_VALUE 8 /* at least, so that empty ones count too */

const Field capability_fields[] = {
    {"schema_version", FIELD_INTEGER},
    {"target", FIELD_MAP},
    {"target.name", FIELD_NAME},
    {"target.display_name", FIELD_STRING},
    {"target.vendor", FIELD_STRING},
    {"target.maturity", FIELD_STRING},
    {"platform", FIELD_MAP},
    {"platform.host_isa", FIELD_STRING},
    {"platform.operating_systems", FIELD_STRINGS},
    {"platform.environments", FIELD_STRINGS},
    {"execution_model", FIELD_MAP},
    {"execution_model.kind", FIELD_STRING,
     .choices = WORDS("cpu_only", "vector_cpu_extension", "matrix_coprocessor", "rocc_accelerator",
                      "structured_npu", "simt_gpu", "mixed")},
    {"execution_model.attachment", FIELD_STRING},
    {"execution_model.submission_model", FIELD_STRING},
    {"execution_model.compiler_recovery_stage", FIELD_STRING,
     .choices =
         WORDS("post_global_optimization", "llvmcpu_codegen", "text_isa_export", "runtime_only")},
    {"isa", FIELD_MAP},
    {"isa.base", FIELD_FILE_NAME},
    {"isa.features", FIELD_STRINGS},
    {"isa.exposure", FIELD_MAP, NULLABLE},
    {"isa.exposure.kind", FIELD_STRING,
     .choices = WORDS("llvm_intrinsics", "llvm_backend_features", "custom_exporter", "text_isa",
                      "hal_runtime", "none")},
    {"isa.exposure.needs_llvm_backend_changes", FIELD_BOOLEAN},
    {"isa.exposure.needs_new_intrinsics", FIELD_BOOLEAN},
    {"isa.exposure.needs_new_feature_bits", FIELD_BOOLEAN},
    {"isa.state_model", FIELD_MAP, NULLABLE},
    {"isa.state_model.kind", FIELD_STRING},
    {"isa.register_constraints", FIELD_MAP, NULLABLE},
    {"isa.register_constraints.accumulator_register_file", FIELD_ANY, NULLABLE},
    {"isa.register_constraints.even_alignment_required", FIELD_BOOLEAN},
    {"isa.register_constraints.vl_dependent", FIELD_BOOLEAN},
    {"operations", FIELD_MAP},
    {"operations.compute", FIELD_RECORDS},
    {"operations.compute.name", FIELD_STRING},
    {"operations.compute.native", FIELD_BOOLEAN},
    {"operations.compute.type_triples", FIELD_STRINGS, OPTIONAL},
    {"operations.movement", FIELD_STRINGS},
    {"operations.synchronization", FIELD_STRINGS},
    {"geometry", FIELD_MAP},
    {"geometry.vector", FIELD_MAP, NULLABLE},
    {"geometry.vector.vlen_bits", FIELD_INTEGER, OPTIONAL},
    {"geometry.vector.dlen_bits", FIELD_INTEGER, OPTIONAL},
    {"geometry.compute_array", FIELD_MAP, NULLABLE},
    {"geometry.compute_array.kind", FIELD_NOTE, OPTIONAL},
    {"geometry.native_tile_options", FIELD_TILES, OPTIONAL},
    {"geometry.preferred_tiles", FIELD_TILES, OPTIONAL},
    {"memory", FIELD_MAP},
    {"memory.spaces", FIELD_LIST},
    {"memory.preferred_layouts", FIELD_TABLE, NULLABLE},
    {"memory.packing", FIELD_TABLE, NULLABLE},
    {"numeric", FIELD_MAP},
    {"numeric.legal_type_triples", FIELD_STRINGS},
    {"numeric.rounding_modes", FIELD_STRINGS},
    {"numeric.saturation", FIELD_BOOLEAN},
    {"numeric.quantization", FIELD_MAP, OPTIONAL},
    {"runtime", FIELD_MAP},
    {"runtime.required", FIELD_BOOLEAN},
    {"runtime.executable_format", FIELD_STRING},
    {"runtime.driver", FIELD_MAP, NULLABLE},
    {"runtime.driver.backend_id", FIELD_NOTE, NULLABLE},
    {"runtime.driver.uri_schemes", FIELD_STRINGS, OPTIONAL},
    {"runtime.synchronization", FIELD_MAP, OPTIONAL},
    {"verification", FIELD_MAP},
    {"verification.golden_model", FIELD_MAP},
    {"verification.golden_model.available", FIELD_BOOLEAN},
    {"verification.simulator", FIELD_MAP},
    {"verification.simulator.available", FIELD_BOOLEAN},
    {"verification.rtl", FIELD_MAP},
    {"verification.rtl.available", FIELD_BOOLEAN},
    {"verification.perf_counters", FIELD_MAP},
    {"verification.perf_counters.available", FIELD_BOOLEAN},
    {"verification.tolerances", FIELD_MAP, OPTIONAL},
    {"access", FIELD_MAP},
    {"access.model", FIELD_STRING,
     .choices = WORDS("local_device", "remote_device", "cloud_service", "simulator", "board",
                      "lab_hardware")},
    {"access.sdk_requirements", FIELD_STRINGS},
    {"access.credential_requirements", FIELD_STRING},
    {"access.availability_class", FIELD_STRING,
     .choices =
         WORDS("always_local", "lab_hardware", "cloud_token_required", "sdk_install_required")},
    {"access.verification_gates", FIELD_STRINGS,
     .choices = WORDS("compile_only", "device_query", "smoke_run", "profile_run")},
    {"references", FIELD_STRINGS, OPTIONAL},
    {0},
};

const Field overlay_fields[] = {
    {"schema_version", FIELD_INTEGER},
    {"deployment", FIELD_MAP},
    {"deployment.name", FIELD_FILE_NAME},
    {"deployment.mode", FIELD_STRING,
     .choices =
         WORDS("board", "firesim", "bare-metal", "simulator", "runtime-driver", "host-emulation")},
    {"deployment.build_profile", FIELD_STRING},
    {"deployment.compile_target", FIELD_NOTE, NULLABLE},
    {"deployment.compile_hw", FIELD_NOTE, NULLABLE},
    {"deployment.hardware_recipe", FIELD_PATH, NULLABLE},
    {"deployment.chipyard", FIELD_MAP, NULLABLE},
    {"deployment.runtime", FIELD_MAP, NULLABLE},
    {"deployment.extra", FIELD_MAP, NULLABLE},
    {0},
};

/* Adds to `*size` what the node takes with its aliases expanded. If that passes the limit, gives
 * the item of the node in which it does, or else the node itself. */
static const Yaml *find_excess(const Yaml *node, size_t *size)
{
    size_t length = node->text ? strlen(node->text) : 0;
    *size += MAX(length, BYTES_PER_VALUE);
    FOR_EACH (const Yaml, item, node->items) {
        const Yaml *key = array_item(node->keys, item_index);
        if ((key && find_excess(key, size)) || find_excess(item, size))
            return item;
    }
    return *size > SPEC_SIZE_LIMIT ? node : NULL;
}

YamlDoc *spec_parse(const char *name, const char *text, size_t size, GError **error)
{
    g_autoptr(YamlDoc) doc = yaml_parse(name, text, size, error);
    if (!doc)
        return NULL;
    size_t expanded = 0;
    const Yaml *excess = find_excess(doc->root, &expanded);
    if (!excess)
        return g_steal_pointer(&doc);
    fail(error, EFBIG, "%s:%d: larger than the limit of %d bytes once aliases are expanded", name,
         excess->line, SPEC_SIZE_LIMIT);
    return NULL;
}

YamlDoc *spec_read(const Workspace *ws, const char *path, GError **error)
{
    g_autoptr(GString) text = file_read(path, SPEC_SIZE_LIMIT, error);
    return text ? spec_parse(workspace_short_path(ws, path), text->str, text->len, error) : NULL;
}

static bool read_files(const Workspace *ws, Spec *spec, const char *capability, const char *overlay,
                       GError **error)
{
    spec->capability = spec_read(ws, capability, error);
    if (!spec->capability)
        return false;
    if (!overlay)
        return true;
    spec->overlay = spec_read(ws, overlay, error);
    return spec->overlay != NULL;
}

static bool make_scope(Spec *spec, GError **error)
{
    spec->scope = schema_read(capability_fields, spec->capability->root, &spec->problems);
    json_set_value(spec->scope, "deployment", NULL);
    json_set_words(spec->scope, "spec_paths", WORDS(spec->capability->file));
    if (spec->overlay) {
        g_autoptr(Json) overlay = schema_read(overlay_fields, spec->overlay->root, &spec->problems);
        json_set_value(spec->scope, "deployment", json_object_get(overlay, "deployment"));
        json_set_words(spec->scope, "spec_paths",
                       WORDS(spec->capability->file, spec->overlay->file));
    }
    return problems_check(&spec->problems, error);
}

Spec *spec_load(const Workspace *ws, const char *capability, const char *overlay, GError **error)
{
    g_autoptr(Spec) spec = g_new(Spec, 1);
    *spec = (Spec){.directory = g_path_get_dirname(capability),
                   .files = list_of(WORDS(capability, overlay)),
                   .problems = {.lines = g_string_new(NULL)}};
    if (!read_files(ws, spec, capability, overlay, error) || !make_scope(spec, error))
        return NULL;
    rules_apply("plan", spec->scope);
    return g_steal_pointer(&spec);
}

void spec_free(Spec *spec)
{
    g_clear_pointer(&spec->capability, yaml_doc_unref);
    g_clear_pointer(&spec->overlay, yaml_doc_unref);
    json_decref(spec->scope);
    g_string_free(spec->problems.lines, TRUE);
    g_ptr_array_unref(spec->files);
    g_free(spec->directory);
    g_free(spec);
}

const char *spec_name(const Spec *spec)
{
    return json_get_text(json_object_get(spec->scope, "target"), "name");
}

const char *spec_deployment(const Spec *spec, const char *key)
{
    return json_get_text(json_object_get(spec->scope, "deployment"), key);
}

#include "targets/compile/symptoms.h"

#include "targets/compile/import.h"
#include "targets/compile/ways_out.h"

#define BAD_REQUEST (FROM_COMPILER | DESPITE_SUCCESS)
#define OPERATION_FAILS (FROM_COMPILER | ABOUT_OPERATION)
#define NO_PIPELINE "cannot read the pass pipeline, and would build the model without it"
#define PIPELINE_FORM \
    "write it as builtin.module(util.func(PASS{OPTION=VALUE})), with no blank around it"
#define NO_CPU "does not know the CPU, and would build the model for another"
#define CORRECT_IT "correct it, or leave it out"
#define NO_WEIGHTS "cannot read a file of weights"
#define NO_SUPPORT "does not support an operation of the model, or this form of it"
#define OLD_TOSA_FORMS                                                                       \
    "'tosa\\.\\w+' (is unknown|found in dialect)|BytecodeOpInterface for tosa\\.|"           \
    "'tosa\\.\\w+' op (expected \\d+ operands|requires attribute|requires a single operand|" \
    "min/max attributes types)"

const Symptom symptoms[] = {
    /* Requests that the compiler refuses, or skips and still exits with 0. */
    {BAD_REQUEST, "Unknown command line argument", .meaning = "does not know one of the flags",
     .advise = advise_on_unknown_name},
    {BAD_REQUEST, "MLIR Textual PassPipeline Parser",
     .meaning = "does not know a pass of the pipeline, and would build the model without any of it",
     .advise = advise_on_unknown_name},
    {BAD_REQUEST, "<Pass-Options-Parser>",
     .meaning = "does not know an option of a pass, and would build the model without the pipeline",
     .advise = advise_on_unknown_name},
    {BAD_REQUEST, "ERROR: expected preprocessing pass pipeline", .meaning = NO_PIPELINE,
     .way_out = PIPELINE_FORM},
    {BAD_REQUEST, "ERROR: mismatched parenthesis in pass pipeline", .meaning = NO_PIPELINE,
     .way_out = PIPELINE_FORM},
    {BAD_REQUEST, "If either CPU or CPU-features is `host`",
     .meaning = "takes no list of features for the CPU `host`",
     .way_out = "add " COMPILE_ARG "--iree-llvmcpu-target-cpu=generic, or name another CPU"},
    {BAD_REQUEST, "is not a recognized feature for this target",
     .meaning = "does not know a CPU feature, and would build the model without it",
     .advise = advise_on_unknown_name},
    {BAD_REQUEST, "is not a recognized processor for this target", .meaning = NO_CPU,
     .advise = advise_on_unknown_name},
    {BAD_REQUEST, "Unknown CPU for target architecture", .meaning = NO_CPU,
     .advise = advise_on_unknown_name},
    {BAD_REQUEST, "(ignoring target-abi)",
     .meaning = "cannot use that ABI, and would build the model for another",
     .way_out = "give an --iree-llvmcpu-target-abi that the CPU's features allow"},
    {BAD_REQUEST, "Unable to dump debug output",
     .meaning = "could not write a dump that was asked for",
     .way_out = "give a directory that can be written, on a disk with room"},
    {BAD_REQUEST, "(ignoring ", .meaning = "ignored a setting", .way_out = CORRECT_IT},
    {BAD_REQUEST, "request ignored", .meaning = "ignored a flag", .way_out = CORRECT_IT},

    /* Parameter archives. */
    {FROM_COMPILER, "cannot open archive input file", .meaning = NO_WEIGHTS,
     .advise = advise_on_missing_archive},
    {FROM_COMPILER, "unsupported file format `", .meaning = NO_WEIGHTS,
     .way_out = "its name must end in .irpa, .safetensors or .gguf, for the format that it has"},
    {FROM_COMPILER, "error: parsing parameter archive", .meaning = NO_WEIGHTS,
     .advise = advise_on_damaged_archive},
    {FROM_COMPILER, "ImportParametersPass::runOnOperation",
     .meaning = "crashed while it imported weights, as it does if they have no scope",
     .way_out = "leave out the flags that import them, and give the file to `run --parameters`"},

    /* MLIR that was written for another release. */
    {FROM_COMPILER, "tosa.", OLD_TOSA_FORMS,
     .meaning = "reads TOSA 1.0, and this looks like TOSA from before 1.0",
     .way_out = "convert the model again with an importer that writes TOSA 1.0, or convert it to "
                "ONNX and give the .onnx; or use an IREE release as old as the file: 3.1.0 reads "
                "the TOSA of late 2024 (`merlinfs setup iree --iree-version 3.1.0`, "
                "--build-dir " STOCK_PREFIX "3.1.0)"},
    {FROM_COMPILER | FOLLOWS_CAUSE, "note: in bytecode version",
     .meaning = "cannot read this bytecode, which changes between releases",
     .advise = advise_on_bytecode},
    {FROM_COMPILER, "error: custom op 'tosa.",
     .meaning = "cannot read this spelling of TOSA, which changes between releases",
     .way_out =
         "use the release that the file was written for: 3.10.0 takes TOSA 1.0 with attributes in "
         "braces (`merlinfs setup iree --iree-version 3.10.0`, --build-dir " STOCK_PREFIX
         "3.10.0); if it is "
         "TOSA from before 1.0, convert the model again, or give it as an .onnx"},
    {FROM_COMPILER, "failed to parse IREECodegen_TranslationInfoAttr parameter 'passPipeline'",
     .meaning = "cannot read the pipeline that the MLIR sets beside its tile sizes",
     .way_out = "what IREE 3.10.0 calls CPUDoubleTilingExpert, 3.14.0 calls "
                "#iree_cpu.pipeline<DoubleTilingExpert>; write this release's form, or remove the "
                "compilation_info, and the compiler chooses the tile sizes itself"},

    /* Operations that cannot be compiled. */
    {OPERATION_FAILS, "exceeded stack allocation limit",
     .meaning = "needs more stack for an operation than it is allowed", .advise = advise_on_stack},
    {OPERATION_FAILS, "operations with large vector sizes",
     .meaning = "refuses vectors that are too large for the CPU",
     .advise = advise_on_large_vectors},
    {FROM_COMPILER, "undefined symbol: iree_uk_",
     .meaning = "uses microkernels, but was told not to link them",
     .way_out = "add " COMPILE_ARG LINK_MICROKERNELS},
    {FROM_COMPILER, "iree-lld: error: undefined symbol: ",
     .meaning = "needs a function that an embedded module lacks, as it does for tanh or exp in f64",
     .way_out = "add " COMPILE_ARG "--iree-llvmcpu-link-embedded=false, which takes the target's "
                "linker and C library; or compute that in f32"},
    {OPERATION_FAILS, "failed to legalize operation 'torch.", .meaning = NO_SUPPORT,
     .advise = advise_on_operator},
    {OPERATION_FAILS, "error: unimplemented: ", .meaning = NO_SUPPORT,
     .advise = advise_on_operator},
    {FROM_COMPILER, "unhandled torch type", .meaning = "takes only tensors as inputs and outputs",
     .way_out = "export the model with tensors in place of its sequences and optional values"},
    {OPERATION_FAILS | FOLLOWS_CAUSE, "failed to run translation of source executable",
     .meaning = "cannot generate code for an operation", .advise = advise_on_compiler_fault},
    {OPERATION_FAILS | FOLLOWS_CAUSE, "Please report issues to",
     .meaning = "crashed; the log has its backtrace", .advise = advise_on_compiler_fault},

    /* ONNX's libraries. */
    {FROM_IMPORTER, "DecodeError: ", .meaning = "cannot parse the file",
     .advise = advise_on_import},
    {FROM_IMPORTER, "PermissionError: ", .meaning = "may not read a file",
     .way_out = "give yourself the permission, or use a copy of the model and its weights"},
    {FROM_IMPORTER, "is higher than the checker's",
     .meaning = "has an older onnx package than the one that wrote the model",
     .way_out = "save the model with a lower ir_version, or use a newer release of IREE"},
    {FROM_IMPORTER, "No Op registered for", .meaning = "does not know an operator of the model",
     .way_out = "export the model with ONNX's standard operators only"},
    {FROM_IMPORTER, "/version_converter/", .meaning = "cannot convert the model to a newer opset",
     .way_out = "export it at opset " G_STRINGIFY(IMPORT_OPSET) " or later"},
    {FROM_IMPORTER,
     "checker.ValidationError: ", .meaning = "finds that the model is not valid ONNX",
     .way_out = "correct what it names, or export the model again"},
    {FROM_IMPORTER | ABOUT_OPERATION, "Unparseable torch type", "[\\[,]-\\d",
     .meaning = "finds a tensor whose size would be negative",
     .way_out = "give the model larger inputs"},
    {FROM_IMPORTER, "OnnxImportError: ", .meaning = "does not support a part of the model",
     .way_out = "export the model without what it names"},
    {FROM_IMPORTER, "MemoryError", "^\\S*MemoryError", .meaning = "ran out of memory",
     .way_out = "it needs about eight times the size of the weights; use a machine with more"},
    {0},
};

char *symptom_way_out(const Symptom *symptom, const Failure *failure)
{
    return symptom->advise ? symptom->advise(failure) : g_strdup(symptom->way_out);
}

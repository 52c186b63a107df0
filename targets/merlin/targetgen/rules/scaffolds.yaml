# The files that each task starts from.

Name: "{{ target.name | pascal }}"
name: "{{ target.name | snake }}"

llvm:
  if: isa.base begins riscv
  then: {intrinsics: RISCVX, backend: RISCV}
  else: {intrinsics: "{{ isa.base | pascal }}", backend: "{{ isa.base | pascal }}"}

# Free text of the spec's goes only into Markdown, never into code.
operation_lines:
  for: op in operations.compute
  then:
    if: op.native
    then: "`{{ op.name }}`, native; types: `{{ op.type_triples | comma_list | or_none }}`"
    else: "`{{ op.name }}`, to be built from others; types: `{{ op.type_triples | comma_list | or_none }}`"

dialect_steps:
  - "In `IR/{{ Name }}Ops.td`, define an operation for each one above, with a verifier for its types."
  - In `Transforms/`, write the passes. The CMakeLists.txt there builds every `.cpp` beside it.
  - if: styles.name is post_global_plugin
    then:
      - "In `compiler/plugins/target/{{ Name }}/`, register the dialect and the passes at each TODO."
      - Add that directory to `iree_compiler_plugin.cmake`.
  - if: styles.name is structured_text_isa
    then: "In `compiler/src/merlin/Translation/{{ Name }}/`, print each instruction as text."
  - Add this directory to the CMakeLists.txt above it, and write a lit test for each pass.

# `stage-mutation` proposes the files of the groups that have a policy.
groups:
  - task: derive_compile_view
    policy: null
    category: compile_view
    files:
      - path: models/{{ target.name }}.yaml
        text: {template: compile_view.yaml}
        why: a draft of the target file
  - if: deployment
    task: derive_deployment_overlay
    policy: null
    category: deployment_view
    files:
      - path:
          if: deployment.hardware_recipe
          then: "{{ deployment.hardware_recipe }}"
          else: "build_tools/hardware/{{ target.name }}.yaml"
        text: {template: deployment_view.yaml}
        why: a draft of the recipe
  - if: styles.name is post_global_plugin
    then:
      - task: implement_post_global_plugin
        policy: merlin_local_edit
        category: plugin_scaffold
        files:
          - path: compiler/plugins/target/{{ Name }}/CMakeLists.txt
            text: {template: plugin/CMakeLists.txt}
            why: builds and registers the plugin
          - path: compiler/plugins/target/{{ Name }}/PluginRegistration.cpp
            text: {template: plugin/PluginRegistration.cpp}
            why: adds the dialect and its passes to the compiler
          - path: compiler/plugins/target/{{ Name }}/Options.h
            text: {template: plugin/Options.h}
            why: the plugin's settings
          - path: compiler/plugins/target/{{ Name }}/Options.cpp
            text: {template: plugin/Options.cpp}
            why: the flags for those settings
      - task: implement_post_global_plugin
        policy: merlin_local_edit
        category: dialect_scaffold
        files:
          - &readme
            path: compiler/src/merlin/Dialect/{{ Name }}/README.md
            text: {template: dialect/README.md}
            why: what the dialect must cover, and what to fill in
          - &transforms
            path: compiler/src/merlin/Dialect/{{ Name }}/Transforms/CMakeLists.txt
            text: {template: dialect/Transforms.cmake}
            why: builds the dialect's passes
  - if: styles.name is structured_text_isa
    then:
      - task: implement_structured_text_isa
        policy: merlin_local_edit
        category: dialect_scaffold
        files:
          - *readme
          - path: compiler/src/merlin/Dialect/{{ Name }}/IR/{{ Name }}Ops.td
            text: {template: dialect/Ops.td}
            why: the dialect and its operations
          - *transforms
      - task: implement_structured_text_isa
        policy: merlin_local_edit
        category: translation_scaffold
        files:
          - path: compiler/src/merlin/Translation/{{ Name }}/CMakeLists.txt
            text: {template: dialect/Translation.cmake}
            why: builds the export to text
  - if: styles.name is runtime_hal
    task: implement_runtime_hal
    policy: runtime_driver_edit
    category: runtime_scaffold
    files:
      - path: runtime/src/iree/hal/drivers/{{ name }}/README.md
        text: {template: driver/README.md}
        why: what the driver must do, and what to fill in
      - path: runtime/src/iree/hal/drivers/{{ name }}/api.h
        text: {template: driver/api.h}
        why: the driver's interface
      - path: runtime/src/iree/hal/drivers/{{ name }}/driver.c
        text: {template: driver/driver.c}
        why: finds and opens devices
      - path: runtime/src/iree/hal/drivers/{{ name }}/device.c
        text: {template: driver/device.c}
        why: one open device
      - path: runtime/src/iree/hal/drivers/{{ name }}/registration/driver_module.c
        text: {template: driver/driver_module.c}
        why: makes the driver known to IREE's tools
  - if: styles.name is llvm_ukernel
    task: implement_llvm_ukernel
    policy: "{{ submodule.adapter }}_edit"
    category: llvm_ukernel_scaffold
    files:
      - path: third_party/iree_bar/compiler/src/iree/compiler/Codegen/{{ Name }}TargetGen.md
        text: {template: ukernel/codegen.md}
        why: what to change in IREE's code generator and in LLVM
      - path: third_party/iree_bar/runtime/src/iree/builtins/ukernel/{{ name }}_targetgen.md
        text: {template: ukernel/ukernel.md}
        why: the microkernels to write
      - path: third_party/iree_bar/third_party/llvm-project/llvm/include/llvm/IR/Intrinsics{{ llvm.intrinsics }}{{ Name }}.td
        text: {template: ukernel/Intrinsics.td}
        why: the intrinsics
      - path: third_party/iree_bar/third_party/llvm-project/llvm/lib/Target/{{ llvm.backend }}/{{ Name }}InstrInfo.td
        text: {template: ukernel/InstrInfo.td}
        why: the feature, the instructions and their patterns

scaffolds:
  for: group in groups
  then:
    for: file in group.files
    repo_path: "{{ file.path }}"
    category: "{{ group.category }}"
    rationale: "{{ file.why }}"
    task_ids: ["{{ group.task }}"]
    policy: "{{ group.policy }}"
    text: "{{ file.text }}"

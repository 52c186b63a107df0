# The tasks, in order. <target>, <Target> and <recipe> stay as they are, as in Merlin.

submodule:
  if: isa.exposure.needs_llvm_backend_changes
  then: {adapter: llvm_submodule, root: third_party/iree_bar/third_party/llvm-project}
  else: {adapter: iree_submodule, root: third_party/iree_bar}

usual_row: &usual {family: shared, adapter: merlin_local, policy: planner_generated_only, root: .}

task_rows:
  - <<: *usual
    id: review_target_spec
    title: "Review the spec of {{ target.display_name }}"
    phase: planning
    after: []
    evidence: []
    write_scope:
      - build/generated/targetgen/<target>/support_plan.json
      - build/generated/targetgen/<target>/verification_manifest.json
    actions:
      - Compare the spec's operations, types, tiles and memories with the hardware's documents.
      - "Confirm that these styles fit the hardware: {{ styles.name | comma_list }}."
    checks:
      - Every fact in the spec has a source, and each guess is marked in a comment.
  - <<: *usual
    id: derive_compile_view
    title: Derive the compile target
    phase: planning
    after: [review_target_spec]
    evidence:
      - {path: docs/how_to/add_compile_target.md, why: the format of a target file}
      - {path: models, why: target files that work}
    write_scope: [build/generated/targetgen/<target>/compile_view.yaml, models/<target>.yaml]
    actions:
      - Turn the draft in compile_view.yaml into flags that iree-compile accepts.
      - Add the flags that choose a HAL device and a backend, which the draft lacks.
    checks:
      - "`merlinfs compile MODEL --target {{ target.name }}` compiles a small model."
  - if: deployment
    <<: *usual
    id: derive_deployment_overlay
    title: "Derive the recipe for {{ deployment.name }}"
    phase: deployment
    after: [review_target_spec]
    evidence:
      - {path: docs/hardware_backends/overview.md, why: how hardware is deployed}
      - {path: build_tools/hardware, why: recipes that work}
    write_scope:
      - build/generated/targetgen/<target>/deployment_view.yaml
      - build_tools/hardware/<recipe>.yaml
    actions:
      - "Turn deployment_view.yaml into a recipe of mode {{ deployment.mode }}, with pinned commits."
    checks:
      - Hosts, boards and pins are in the recipe, and none is in the capability spec.
  - if: styles.name is post_global_plugin
    <<: *usual
    id: implement_post_global_plugin
    title: Implement the compiler plugin
    family: post_global_plugin
    phase: compiler
    policy: merlin_local_edit
    evidence:
      - {path: docs/how_to/add_compiler_dialect_plugin.md, why: the steps to add a plugin}
      - path: third_party/iree_bar/compiler/src/iree/compiler/PluginAPI/Client.h
        why: the hooks that a plugin has
    write_scope: [compiler/plugins/target/<Target>/, compiler/src/merlin/Dialect/<Target>/]
    actions:
      - "Define a dialect with an operation for each of: {{ operations.compute.name | comma_list }}."
      - Match those operations in linalg after global optimization, and leave all else to IREE.
      - Register the dialect and its passes in a plugin that is off unless it is asked for.
    checks:
      - Each operation has a lit test that matches, and one with an illegal type that does not.
      - With the plugin off, the compiler's output is unchanged.
  - if: styles.name is structured_text_isa
    <<: *usual
    id: implement_structured_text_isa
    title: Implement scheduling and the ISA export
    family: structured_text_isa
    phase: compiler
    policy: merlin_local_edit
    evidence:
      - {path: compiler/src/merlin/Dialect/NPU/README.md, why: a dialect with these layers}
      - {path: docs/dev_blog/2026-03-11-npu-dialect-e2e.md, why: how that one was brought up}
    write_scope: [compiler/src/merlin/Dialect/<Target>/, compiler/src/merlin/Translation/<Target>/]
    actions:
      - Lower kernels to a schedule in which tiles, data movement and waits are explicit.
      - Lower the schedule to one operation for each instruction, and export those as text.
    checks:
      - Each layer has lit tests of its own.
      - The assembler or the simulator accepts the exported text.
  - if: styles.name is runtime_hal
    <<: *usual
    id: implement_runtime_hal
    title: Implement the HAL driver
    family: runtime_hal
    phase: runtime
    adapter: runtime_hal
    policy: runtime_driver_edit
    evidence:
      - {path: docs/how_to/add_runtime_hal_driver.md, why: the steps to add a driver}
      - {path: runtime/src/iree/hal/drivers/radiance/README.md, why: a driver outside IREE's tree}
    write_scope:
      - runtime/src/iree/hal/drivers/<target>/
      - runtime/src/iree/hal/drivers/<target>/registration/
    actions:
      - Register the driver, and list and open its devices.
      - "Allocate buffers, load {{ runtime.executable_format }} executables, and dispatch them."
      - Implement the semaphores by which IREE orders the work.
    checks:
      - "`iree-run-module --list_drivers` shows the driver."
      - Without the hardware, opening a device fails with a status, and does not crash.
  - if: styles.name is llvm_ukernel
    <<: *usual
    id: implement_llvm_ukernel
    title: Implement the instructions and microkernels
    family: llvm_ukernel
    phase: compiler
    adapter: "{{ submodule.adapter }}"
    policy: "{{ submodule.adapter }}_edit"
    root: "{{ submodule.root }}"
    evidence:
      - path: docs/dev_blog/2026-03-13-riscv-mmt4d-ukernel-workstream.md
        why: how the RISC-V microkernels were added
      - path: third_party/iree_bar/compiler/src/iree/compiler/Codegen/ExternalInterfaces/CPUEncodingExternalModels.cpp
        why: where tile sizes are chosen
    write_scope:
      - third_party/iree_bar/compiler/src/iree/compiler/Codegen/
      - third_party/iree_bar/runtime/src/iree/builtins/ukernel/
      - third_party/iree_bar/third_party/llvm-project/llvm/lib/Target/RISCV/
      - third_party/iree_bar/third_party/llvm-project/llvm/include/llvm/IR/
    actions:
      - {if: llvm_reasons, then: "Add the features, intrinsics and patterns that LLVM lacks."}
      - Offer the hardware's tiles to IREE's data tiling when its features are on.
      - Write an mmt4d microkernel for each legal combination of types.
    checks:
      - A compiled matmul contains the new instructions, and agrees with the scalar one.
      - if: isa.register_constraints.even_alignment_required
        then: Register allocation keeps the even alignment that register groups require.
  - <<: *usual
    id: define_verification_ladder
    title: Define the verification ladder
    phase: verification
    evidence:
      - {path: docs/hardware_backends/compatibility_matrix.md, why: what other targets verify}
    write_scope:
      - build/generated/targetgen/<target>/verification_manifest.json
      - build/generated/targetgen/<target>/task_graph.json
    actions:
      - Name a command for each stage of verification_manifest.json that is ready.
      - Say what each planned stage still lacks.
    checks:
      - No stage counts as passed unless its command has run.

common_evidence:
  - {path: docs/architecture/plugin_and_patch_model.md, why: what belongs in a plugin or a patch}
  - {path: docs/reference/cli.md, why: the commands that users have}
  - {path: tools/compile.py, why: how a target file becomes compiler flags}

spec_references: "{{ references | unique }}"

spec_evidence:
  - {for: path in spec_references, path: "{{ path }}", why: named by the spec}
  - if: deployment.hardware_recipe
    path: "{{ deployment.hardware_recipe }}"
    why: the overlay's recipe

task_graph:
  for: row in task_rows
  id: "{{ row.id }}"
  title: "{{ row.title }}"
  phase: "{{ row.phase }}"
  family: "{{ row.family }}"
  depends_on:
    if: row.phase is planning deployment
    then: "{{ row.after }}"
    else:
      - if: loop.previous.phase is deployment
        then: derive_compile_view
        else: "{{ loop.previous.id }}"
  evidence:
    - for: item in common_evidence
      then: &evidence {kind: repo_path, value: "{{ item.path }}", reason: "{{ item.why }}"}
    - {for: item in row.evidence, then: *evidence}
    - {for: item in spec_evidence, then: *evidence}
  actions: "{{ row.actions }}"
  write_scope: "{{ row.write_scope }}"
  acceptance_checks: "{{ row.checks }}"
  repo_root: "{{ row.root }}"
  execution_adapter: "{{ row.adapter }}"
  mutation_policy: "{{ row.policy }}"
  artifacts_in: "{{ spec_paths }}"
  artifacts_out:
    - "{{ row.write_scope }}"
    - "build/generated/targetgen/<target>/task_states/{{ row.id }}.json"
  validation_commands:
    - pytest tests/targetgen/test_targetgen.py
    - if: row.phase is planning
      then: "merlinfs targetgen plan <capability> [--overlay <overlay>]"
    - if: row.phase is compiler runtime
      then: merlinfs build --profile vanilla --cmake-target install
    - if: row.family is runtime_hal
      then: {for: gate in access.verification_gates, then: "# runtime verification gate: {{ gate }}"}
  credential_requirements:
    if: row.family is runtime_hal or access.model is cloud_service
    then: "{{ access.credential_requirements }}"
    else: none
  handoff_contract:
    - List the files that changed, and why.
    - Say which checks ran, with their results, and which did not.
    - Name each assumption that the spec does not settle.

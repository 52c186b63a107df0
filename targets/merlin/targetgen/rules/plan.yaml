# How a target is to be supported. rules.h describes the notation.

applicable_styles:
  - if: execution_model.compiler_recovery_stage is post_global_optimization
    name: post_global_plugin
    layers: [merlin_compiler_plugin, target_dialect]
  - if: execution_model.kind is structured_npu or isa.exposure.kind is text_isa custom_exporter
    name: structured_text_isa
    layers: [schedule_and_isa_export]
  - if: runtime.required or execution_model.kind is simt_gpu or isa.exposure.kind is hal_runtime
    name: runtime_hal
    layers: [runtime_hal_driver]
  - if: isa.exposure.kind is llvm_intrinsics llvm_backend_features
      or execution_model.compiler_recovery_stage is llvmcpu_codegen
    then: &llvm_ukernel
      name: llvm_ukernel
      layers: [llvm_backend_or_intrinsics, ukernel_tile_model]

styles: {if: applicable_styles, then: "{{ applicable_styles }}", else: [*llvm_ukernel]}

styles_by_rank:
  - {if: styles.name is runtime_hal, then: runtime_hal}
  - {if: styles.name is structured_text_isa, then: structured_text_isa}
  - {if: styles.name is post_global_plugin, then: post_global_plugin}
  - llvm_ukernel

llvm_reasons:
  - if: isa.exposure.needs_llvm_backend_changes
    then: backend_feature_bits_or_instruction_patterns
  - {if: isa.exposure.needs_new_intrinsics, then: llvm_intrinsic_surface}
  - {if: isa.exposure.needs_new_feature_bits, then: target_feature_bits}

compiler_status:
  if: styles.name is post_global_plugin structured_text_isa llvm_ukernel
  then: ready
  else: not_applicable

verification_manifest:
  target: "{{ target.name }}"
  maturity: "{{ target.maturity }}"
  stages:
    - level: 0
      name: spec_validation
      status: ready
      rationale: The spec fits the schema, which needs no tools to check.
    - level: 1
      name: planner_validation
      status: ready
      rationale: The same spec always gives the same plan, so the plan can be reviewed as a diff.
    - level: 2
      name: compiler_structural
      status: "{{ compiler_status }}"
      rationale: New operations parse, verify and print. Applies if the compiler changes.
    - level: 3
      name: lowering_codegen
      status: "{{ compiler_status }}"
      rationale: Each native operation becomes its instructions. Applies if the compiler changes.
    - level: 4
      name: runtime_smoke
      status: {if: runtime.required or deployment, then: ready, else: planned}
      rationale: One small model loads and runs. Needs a runtime driver or a deployment overlay.
    - level: 5
      name: numerical_parity
      status: {if: verification.golden_model.available, then: ready, else: planned}
      rationale: Results agree with a reference, within the tolerances. Needs a golden model.
    - level: 6
      name: simulator_or_hardware
      status:
        if: verification.simulator.available or verification.rtl.available
          or platform.environments is board
        then: ready
        else: planned
      rationale: The same results come from the design itself. Needs a simulator, RTL or a board.
    - level: 7
      name: performance_characterization
      status: {if: verification.perf_counters.available, then: ready, else: planned}
      rationale: Cycles are counted for each kernel. Needs performance counters.

support_plan:
  schema_version: "{{ schema_version }}"
  target: "{{ target.name }}"
  display_name: "{{ target.display_name }}"
  vendor: "{{ target.vendor }}"
  maturity: "{{ target.maturity }}"
  target_families:
    - {if: execution_model.kind is cpu_only, then: cpu_only}
    - {if: execution_model.kind is vector_cpu_extension, then: rvv_cpu_extension}
    - {if: execution_model.kind is matrix_coprocessor, then: riscv_vendor_matrix_extension}
    - {if: execution_model.kind is rocc_accelerator, then: rocc_accelerator}
    - {if: execution_model.kind is structured_npu, then: structured_npu_text_isa}
    - {if: execution_model.kind is simt_gpu, then: simt_gpu_hal}
    - {if: execution_model.kind is mixed, then: mixed_cpu_accelerator}
  integration_styles: "{{ styles.name }}"
  primary_integration: "{{ styles_by_rank | first }}"
  required_layers:
    - [canonical_spec, planner, task_graph, verification_manifest]
    - {if: deployment, then: deployment_overlay}
    - "{{ styles.layers }}"
  derived_artifacts:
    - [support_plan.json, task_graph.json, verification_manifest.json]
    - [execution_bundle.json, execution_state.json, briefs/, compile_view.yaml]
    - {if: deployment, then: deployment_view.yaml}
  patch_surfaces:
    - if: styles.name is llvm_ukernel
      then:
        - if: llvm_reasons
          surface: llvm
          reasons: "{{ llvm_reasons }}"
          execution_mode: agentic_contextual_edit
        - if: geometry.preferred_tiles or memory.packing
          surface: iree
          reasons: [cpu_encoding_models, ukernel_tile_selection, pack_unpack_selection]
          execution_mode: agentic_contextual_edit
    - if: deployment.mode is bare-metal
      surface: iree_runtime
      reasons: [bare_metal_runtime_validation]
      execution_mode: agentic_contextual_edit
  deployment_profile: {if: deployment, then: "{{ deployment.name }}", else: null}
  verification_manifest: "{{ verification_manifest }}"
  task_node_ids:
    - [review_target_spec, derive_compile_view]
    - {if: deployment, then: derive_deployment_overlay}
    - {for: style in styles, then: "implement_{{ style.name }}"}
    - define_verification_ladder

# An invented accelerator, to try `merlinfs targetgen` on and to copy. See docs/targetgen.md.
schema_version: 1

target:
  name: tiny_mac
  display_name: Tiny MAC
  vendor: Example Lab
  maturity: prototype

platform:
  host_isa: riscv64
  operating_systems: [linux]
  environments: [simulator]

execution_model:
  kind: rocc_accelerator
  attachment: rocc
  submission_model: command_queue
  compiler_recovery_stage: post_global_optimization

isa:
  base: riscv64
  features: [+m, +a, +c]
  exposure:
    kind: none
    needs_llvm_backend_changes: false
    needs_new_intrinsics: false
    needs_new_feature_bits: false
  state_model:
    kind: command_payload
  register_constraints:
    even_alignment_required: false
    vl_dependent: false

operations:
  compute:
    - {name: matmul, native: true, type_triples: [i8*i8->i32]}
    - {name: conv2d, native: false}
  movement: [load_tile, store_tile]
  synchronization: [drain]

geometry:
  preferred_tiles: [[4, 4, 16]]

memory:
  spaces:
    - {name: tiles, kind: scratchpad}

numeric:
  legal_type_triples: [i8*i8->i32]
  rounding_modes: [truncate]
  saturation: false

runtime:
  required: true
  executable_format: tiny_mac_elf
  driver:
    uri_schemes: [tiny_mac]

verification:
  golden_model: {available: true}
  simulator: {available: true}
  rtl: {available: false}
  perf_counters: {available: false}

access:
  model: simulator
  sdk_requirements: [verilator]
  credential_requirements: none
  availability_class: always_local
  verification_gates: [compile_only, device_query]

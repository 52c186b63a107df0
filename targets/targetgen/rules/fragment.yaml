# What a spec's own prompt fragments know of one task.

tool_profile:
  if: task.family is post_global_plugin structured_text_isa
  then: mlir_agent
  else: generic_contextual_edit

# A fragment applies if each of these that its front matter has shares a value with it.
selectors:
  families: ["{{ task.family }}"]
  phases: ["{{ task.phase }}"]
  task_ids: ["{{ task.id }}"]
  targets: ["{{ target.name }}"]
  deployment_profiles: [{if: deployment, then: "{{ deployment.name }}"}]
  integration_styles: "{{ styles.name }}"
  prompt_backends: ["{{ prompt_backend }}"]
  tool_profiles: ["{{ tool_profile }}"]

# The spec's sections, under their own names and under those that Merlin gives them.
sections_by_name: &sections
  schema_version: "{{ schema_version }}"
  target: "{{ target }}"
  identity: "{{ target }}"
  platform: "{{ platform }}"
  execution_model: "{{ execution_model }}"
  execution: "{{ execution_model }}"
  isa: "{{ isa }}"
  operations: "{{ operations }}"
  geometry: "{{ geometry }}"
  tiles:
    compute_array_kind: "{{ geometry.compute_array.kind }}"
    vector_vlen_bits: "{{ geometry.vector.vlen_bits }}"
    vector_dlen_bits: "{{ geometry.vector.dlen_bits }}"
    native_tile_options: "{{ geometry.native_tile_options }}"
    preferred_tiles: "{{ geometry.preferred_tiles }}"
  memory: "{{ memory }}"
  numeric: "{{ numeric }}"
  runtime:
    required: "{{ runtime.required }}"
    executable_format: "{{ runtime.executable_format }}"
    driver: "{{ runtime.driver }}"
    driver_backend_id: "{{ runtime.driver.backend_id }}"
    uri_schemes: "{{ runtime.driver.uri_schemes }}"
    synchronization: "{{ runtime.synchronization }}"
  verification: "{{ verification }}"
  access: "{{ access }}"
  references: "{{ references }}"
  deployment: "{{ deployment }}"

names:
  <<: *sections
  capabilities: "{{ sections_by_name }}"
  support_plan: "{{ support_plan }}"
  task: "{{ task }}"
  task_actions: "{{ task.actions }}"
  task_evidence: "{{ task.evidence }}"
  task_write_scope: "{{ task.write_scope }}"
  task_acceptance_checks: "{{ task.acceptance_checks }}"
  prompt_backend: "{{ prompt_backend }}"
  agent: "{{ agent }}"
  tool_profile: "{{ tool_profile }}"

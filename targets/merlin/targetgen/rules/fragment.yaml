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

# Besides each key of `capabilities`.
names:
  capabilities: "{{ capabilities }}"
  support_plan: "{{ support_plan }}"
  task: "{{ task }}"
  task_actions: "{{ task.actions }}"
  task_evidence: "{{ task.evidence }}"
  task_write_scope: "{{ task.write_scope }}"
  task_acceptance_checks: "{{ task.acceptance_checks }}"
  prompt_backend: "{{ prompt_backend }}"
  agent: "{{ agent }}"
  tool_profile: "{{ tool_profile }}"

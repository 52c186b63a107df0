# What the commands print, as `key value` lines. A list repeats its key, and null leaves it out.

validate:
  target: "{{ target.name }}"
  valid: "{{ spec_paths }}"

explain:
  target: "{{ target.name }}"
  display_name: "{{ target.display_name }}"
  vendor: "{{ target.vendor }}"
  maturity: "{{ target.maturity }}"
  access: "{{ access.model }}"
  availability: "{{ access.availability_class }}"
  sdks: "{{ access.sdk_requirements | comma_list | or_none }}"
  credential: "{{ access.credential_requirements }}"
  gates: "{{ access.verification_gates | comma_list | or_none }}"
  families: "{{ support_plan.target_families | comma_list }}"
  styles: "{{ styles.name | comma_list }}"
  primary: "{{ support_plan.primary_integration }}"
  layers: "{{ support_plan.required_layers | comma_list }}"
  overlay: "{{ support_plan.deployment_profile | or_none }}"
  artifacts: "{{ support_plan.derived_artifacts | comma_list }}"
  task: "{{ support_plan.task_node_ids }}"

plan: &plan
  target: "{{ target.name }}"
  styles: "{{ styles.name | comma_list }}"
  directory: "{{ directory }}"

generate:
  <<: *plan
  scaffold: "{{ scaffolds.repo_path }}"
  next: "Read {{ directory }}/generation_summary.md."

mutation:
  <<: *plan
  branch: "{{ mutation_bundle.branch_name }}"
  candidate: "{{ proposed.repo_path }}"
  next: "Read {{ directory }}/mutation/proposal_brief.md."

progress:
  target: "{{ target }}"
  outcome:
    if: task.status is preflight_failed
    then: blocked
    else: {if: task, then: "{{ task.status }}", else: completed}
  current_task: "{{ current_task }}"
  current_stage: "{{ current_stage }}"
  open_question: "{{ open_question_id }}"
  options: {if: request.id, then: "{{ request.options.id | comma_list }}"}
  next:
    if: task.status is planned or request.status is answered
    then: "Go on with: targetgen execute --from-dir {{ directory }}"
    else: {if: task, then: "{{ task.note }}"}
  directory: "{{ directory }}"

details:
  workflow: "{{ workflow }}"
  prompt_backend: "{{ prompt_backend }}"
  task:
    for: item in tasks
    then: "{{ item.id }} status={{ item.status }} stage={{ item.current_stage | or_none }}
      adapter={{ item.execution_adapter }}"
  request:
    for: item in requests
    then: "{{ item.id }} status={{ item.status }} recommended={{ item.recommended_option }}
      selected={{ item.selected_option | or_none }}"

not_begun:
  target: "{{ target }}"
  outcome: not_started
  next: Write its spec's path to targetgen/execute.

question:
  if: request.status is open
  id: "{{ request.id }}"
  question: "{{ request.question }}"
  option: {for: option in request.options, then: "{{ option.id }} {{ option.description }}"}
  recommended: "{{ request.recommended_option }}"

answer:
  target: "{{ target }}"
  next: "Go on with: targetgen execute --from-dir {{ directory }}"

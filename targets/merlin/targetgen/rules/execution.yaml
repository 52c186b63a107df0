# The records and the words of an execution. stages.c decides when each is used.

brief: {template: brief.md}

task_state:
  status: planned
  current_stage: null
  attempt_count: 0
  opened_at: null
  updated_at: null
  open_question_id: null
  response_file: null
  proposal_summary: null
  branch_gate_required: false
  live_mutation_enabled: false
  logs: []
  validation_results: []
  diff_summary: []

# By the new status.
logs:
  preflight_ready: Its checkout is there.
  preflight_failed: "{{ task.repo_root }} is missing; check it out, and continue."
  awaiting_operator: "Answer the question {{ task.id }}-{{ stage }}, and continue."
  awaiting_response: "Answer {{ prompt }} in {{ response }}, and continue."
  proposal_ready: "Read the response in {{ response }}."
  completed: Completed. Its validation commands were not run.
  blocked:
    if: stage is prompt_backend_disabled
    then: This task needs a prompt; execute again with --prompt-backend manualllm.
    else:
      if: stage is dependency_wait
      then: A task that this one depends on is not completed.
      else: "The answer to {{ task.id }}-{{ stage }} blocks this task; give another, and continue."

request:
  id: "{{ task.id }}-{{ stage }}"
  target: "{{ target }}"
  task_id: "{{ task.id }}"
  stage: "{{ stage }}"
  status: open
  selected_option: null

# By stage.
questions:
  credential:
    question: "{{ task.id }} needs a credential, and ${{ task.credential_requirements | upper }}
      is not set. Do you have it?"
    recommended_option: pause_execution
    options:
      - {id: credential_ready, label: I have it, description: Go on with the task.}
      - {id: credential_missing, label: I lack it, description: &block Block the task.}
      - &pause {id: pause_execution, label: Pause, description: Leave the question open.}
  device:
    question: The driver is to be checked on a device. Can you reach one?
    recommended_option: device_available
    options:
      - {id: device_available, label: I can, description: Go on with the task.}
      - {id: device_unavailable, label: I cannot, description: *block}
      - *pause
  branch_gate:
    question: "The response to {{ task.id }} would change the checkout, which targetgen never does.
      What next?"
    recommended_option: pause_for_branch_switch
    options:
      - id: pause_for_branch_switch
        label: Pause
        description: Leave the question open while you apply it on a branch.
      - id: continue_without_mutation
        label: Continue
        description: Keep the response, complete the task and go on.
      - {id: mark_blocked, label: Block, description: *block}
  provider_disabled:
    question: targetgen never calls a model. Will you answer the prompts by hand?
    recommended_option: switch_to_manualllm
    options:
      - {id: switch_to_manualllm, label: Switch, description: Use the manualllm backend and go on.}
      - *pause

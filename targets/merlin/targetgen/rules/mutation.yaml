# What `stage-mutation` adds: the scaffolds of the tasks that change code, and those edited by hand.

proposed: {for: file in scaffolds, then: {if: file.policy, then: "{{ file }}"}}

file_lines:
  for: file in proposed
  then: "`{{ file.repo_path }}` ({{ file.policy }}): {{ file.rationale }}"

mutation_bundle:
  target: "{{ target.name }}"
  branch_name: "targetgen/{{ target.name }}-staged"
  worktree_root: "{{ out }}/mutation/worktree_root"
  generated_root: "{{ out }}/generated/tree"
  proposed_root: "{{ out }}/mutation/proposed_tree"
  candidates:
    for: file in proposed
    repo_path: "{{ file.repo_path }}"
    staged_path: "{{ out }}/mutation/proposed_tree/{{ file.repo_path }}"
    action: create_or_edit
    rationale: "{{ file.rationale }}"
    task_ids: "{{ file.task_ids }}"
    mutation_policy: "{{ file.policy }}"
  blocking_gates: [branch_switch_required, manual_review_required, validation_not_run]
  next_steps:
    - Review the files in proposed_tree.
    - Copy them to a branch of their own, as worktree_plan.md shows.
    - Fill them in, and run each task's validation commands.

outputs:
  - {for: file in proposed, "mutation/proposed_tree/{{ file.repo_path }}": "{{ file.text }}"}
  - mutation/proposal_brief.md: {template: proposal_brief.md}
    mutation/worktree_plan.md: {template: worktree_plan.md}
    mutation/mutation_bundle.json: "{{ mutation_bundle }}"

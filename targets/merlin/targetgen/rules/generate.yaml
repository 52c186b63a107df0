# What `generate` adds to the plan.

file_lines: {for: file in scaffolds, then: "`{{ file.repo_path }}`: {{ file.rationale }}"}

outputs:
  - {for: file in scaffolds, "generated/tree/{{ file.repo_path }}": "{{ file.text }}"}
  - generation_summary.md: {template: generation_summary.md}
    generation_bundle.json:
      target: "{{ target.name }}"
      primary_integration: "{{ support_plan.primary_integration }}"
      integration_styles: "{{ styles.name }}"
      generated_root: "{{ out }}/generated/tree"
      files:
        for: file in scaffolds
        repo_path: "{{ file.repo_path }}"
        staged_path: "{{ out }}/generated/tree/{{ file.repo_path }}"
        category: "{{ file.category }}"
        rationale: "{{ file.rationale }}"
        task_ids: "{{ file.task_ids }}"

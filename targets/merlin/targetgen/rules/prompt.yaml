# The sections of one task's prompt, before the spec's fragments are merged in.

evidence_lines: {for: item in task.evidence, then: "`{{ item.value }}`: {{ item.reason }}"}

sections:
  - name: system
    heading: System
    sources: [built-in]
    parts:
      - You are adding support for new hardware to Merlin, a compiler built on IREE and MLIR. Work
        from the files named under Evidence, and follow the code around your change. Where the spec
        is silent, say so instead of inventing a fact.
  - name: goal
    heading: Goal
    sources: [built-in]
    parts: ["{{ task.title }}, for the target `{{ target.name }}`."]
  - name: target_facts
    heading: Target Facts
    sources: [built-in]
    parts:
      - |-
        - Hardware: {{ target.display_name }}, by {{ target.vendor }} ({{ target.maturity }})
        - Kind: {{ execution_model.kind }}, attached as {{ execution_model.attachment }}, given work by {{ execution_model.submission_model }}
        - Host: {{ platform.host_isa }}, running {{ platform.operating_systems | comma_list | or_none }}
        - ISA: {{ isa.base }}, with features {{ isa.features | comma_list | or_none }}
        - Compiler: reaches it through {{ isa.exposure.kind }}, at the stage {{ execution_model.compiler_recovery_stage }}
        - Operations: {{ operations.compute.name | comma_list }}
        - Types: `{{ numeric.legal_type_triples | comma_list | or_none }}`
        - Preferred tiles: {{ geometry.preferred_tiles | comma_list | or_none }}
        - Executables: {{ runtime.executable_format }}
        - Deployment: {{ support_plan.deployment_profile | or_none }}
  - name: implementation_focus
    heading: Implementation Focus
    sources: [built-in]
    parts: ["{{ task.actions | bullet_list }}"]
  - name: evidence
    heading: Evidence
    sources: [built-in]
    parts:
      - "Read the spec ({{ task.artifacts_in | comma_list }}), and then:"
      - "{{ evidence_lines | bullet_list }}"
  - name: write_scope
    heading: Write Scope
    sources: [built-in]
    parts:
      - Change only these, where `<target>` is `{{ target.name }}` and `<Target>` is
        `{{ target.name | pascal }}`. `targetgen generate` writes files to start from.
      - "{{ task.write_scope | code_list }}"
  - name: acceptance
    heading: Acceptance
    sources: [built-in]
    parts:
      - "{{ task.acceptance_checks | bullet_list }}"
      - "Nothing runs these for you:"
      - "{{ task.validation_commands | code_list }}"
  - name: response_contract
    heading: Response Contract
    sources: [built-in]
    parts:
      - Begin with a summary of at most four lines, which the run records. Then give the change as
        a diff.
      - "{{ task.handoff_contract | bullet_list }}"

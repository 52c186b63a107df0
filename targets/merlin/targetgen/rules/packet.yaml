# What the execution bundle adds to one task, once its sections are merged.

section_texts:
  for: section in sections
  then: "## {{ section.heading }}\n\n{{ section.parts | paragraphs }}"

prompt: |
  # {{ task.title }}

  Task `{{ task.id }}`, phase {{ task.phase }}, family {{ task.family }}, tools {{ tool_profile }}.

  {{ section_texts | paragraphs }}

additions:
  tool_profile: "{{ tool_profile }}"
  prompt: "{{ prompt }}"
  prompt_bundle:
    backend: "{{ prompt_backend }}"
    tool_profile: "{{ tool_profile }}"
    agent: "{{ agent }}"
    sections:
      for: section in sections
      name: "{{ section.name }}"
      heading: "{{ section.heading }}"
      content: "{{ section.parts | paragraphs }}"
      sources: "{{ section.sources }}"
    fragments:
      for: fragment in fragments
      source: "{{ fragment.source }}"
      scope: "{{ fragment.scope }}"
      section: "{{ fragment.section }}"
      merge_mode: "{{ fragment.merge }}"
    flattened_prompt: "{{ prompt }}"

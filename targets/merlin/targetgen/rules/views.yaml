# What `plan` writes. In `outputs`, a string is a file's text and null removes the file.

hw: {if: deployment.compile_hw, then: "{{ deployment.compile_hw }}", else: default}

compile_view:
  target_name:
    if: deployment.compile_target
    then: "{{ deployment.compile_target }}"
    else: "{{ target.name }}"
  default_hw: "{{ hw }}"
  generic:
    - if: platform.host_isa begins riscv
      then: "--iree-llvmcpu-target-triple={{ platform.host_isa }}-unknown-linux-gnu"
  targets:
    "{{ hw }}":
      - {if: isa.features, then: "--target-isa-features={{ isa.features | commas }}"}
  plugin_flags:
    - {if: styles.name is post_global_plugin, then: "--iree-plugin={{ target.name | kebab }}"}

deployment_view:
  if: deployment
  name: "{{ deployment.name }}"
  mode: "{{ deployment.mode }}"
  build_profile: "{{ deployment.build_profile }}"
  compile_target: "{{ deployment.compile_target }}"
  compile_hw: "{{ deployment.compile_hw }}"
  hardware_recipe: "{{ deployment.hardware_recipe }}"
  chipyard: "{{ deployment.chipyard }}"
  runtime: "{{ deployment.runtime }}"
  extra: "{{ deployment.extra }}"

outputs:
  - support_plan.json: "{{ support_plan }}"
    verification_manifest.json: "{{ verification_manifest }}"
    task_graph.json: "{{ task_graph }}"
    compile_view.yaml: {template: compile_view.yaml}
    deployment_view.yaml: {if: deployment, then: {template: deployment_view.yaml}, else: null}

# Saturn with the int8 outer-product unit and 128-bit vectors, on an Alveo U250. Merlin's pins.
name: saturn-opu-u250
mode: firesim

merlin: {target: saturn_opu, profile: firesim}
processor_word: 0x11  # tells micro-kernels of the vectors (1) and the OPU (0x10)

chipyard:
  repo: https://github.com/ucb-bar/chipyard
  branch: main
  sha: bcb612918bb964a0dad33a26a1921c161eb598d0

submodules:
  saturn:
    repo: https://github.com/miles-rusch-berkeley/saturn-vectors.git
    branch: opu-int8
    sha: ea373800169ce7bbb9ca27ececf74101a7caf9d5
  shuttle: {sha: 337385f3634ad0489fa903d9152fcd29d2279f3b}
  firesim: {sha: b084672c2f8cf32e55d78f73a001074c23f8a2b8}

firesim:
  build_recipe:
    recipe_name: alveo_u250_firesim-opu-v128-d64-shuttle
    PLATFORM: xilinx_alveo_u250
    TARGET_PROJECT: firesim
    TARGET_PROJECT_MAKEFRAG: "{chipyard_root}/generators/firechip/chip/src/main/makefrag/firesim"
    DESIGN: FireSim
    TARGET_CONFIG: FireSimOPUV128D64ShuttleConfig
    CONFIG_PACKAGE: firechip.chip
    PLATFORM_CONFIG: BaseXilinxAlveoU250Config
    platform_config_args: {fpga_frequency: 60, build_strategy: TIMING}
    bit_builder_recipe: bit-builder-recipes/xilinx_alveo_u250.yaml
  runtime:
    topology: no_net_config
    no_net_num_nodes: 1
    default_hw_config: alveo_u250_firesim-opu-v128-d64-shuttle
    default_platform: XilinxAlveoU250InstanceDeployManager
  workload:
    name: merlin-iree
    firemarshal_config: br-base.json
    command: "/opt/merlin/run.sh && poweroff -f"
    overlay_files:
      - {source: build/firesim-merlin-release/install/, dest: /opt/merlin/}
    outputs: [uartlog]

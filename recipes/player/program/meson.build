# The players are freestanding, so none of the build's own flags, such as sanitizers, apply to them.
player_flags = [
  '-std=gnu17', '-O2', '-Wall', '-Wextra', '-Wmissing-prototypes', '-Wshadow', '-Wundef',
  '-Wno-unused-parameter',
  '-ffreestanding', '-fno-pie', '-fno-stack-protector', '-fno-asynchronous-unwind-tables',
  '-nostdlib', '-static', '-Wl,--build-id=none', '-Wl,-z,noexecstack',
  '-I' + meson.project_source_root(),
]
if get_option('werror')
  player_flags += '-Werror'
endif

native = host_machine.cpu_family()
riscv_gcc = find_program('riscv64-linux-gnu-gcc', required: native != 'riscv64')
riscv_compiler = [
  riscv_gcc.found() ? riscv_gcc : cc.cmd_array(),
  '-march=rv64imac', '-mabi=lp64', '-mstrict-align', '-mcmodel=medany', '-mno-relax',
]

# Each is a platform, an architecture and a compiler.
players = [['bare', 'riscv64', riscv_compiler], ['linux', 'riscv64', riscv_compiler]]
if native in ['x86_64', 'aarch64']
  players += [['linux', native, cc.cmd_array()]]
endif

foreach player : players
  name = player[0] + '_' + player[1]
  embedded += custom_target(
    input: [player[0] + '.ld', name + '.S', player[0] + '.c', 'play.c', 'say.c'],
    depend_files: ['image.h', 'player.h'],
    output: name + '.elf',
    command: [player[2], player_flags, '-o', '@OUTPUT@', '-T', '@INPUT@'],
  )
endforeach

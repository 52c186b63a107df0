# One program for each file of unit/, which test_units.py runs.
units = run_command('find', 'unit', '-name', '*.c', '-printf', '%P ', check: true).stdout().split()
foreach file : units
  executable(
    'unit-' + file.replace('.c', ''),
    'unit' / file,
    link_with: library,
    include_directories: root,
    dependencies: common,
  )
endforeach

executable(
  'schedules',
  'player/schedules.c',
  link_with: library,
  include_directories: root,
  dependencies: common,
)

unsanitized = ['b_sanitize=none']
executable('instant', 'standins/instant.c', override_options: unsanitized)
shared_module('fault', 'standins/fault.c', override_options: unsanitized)

compiler_script = custom_target(
  input: 'standins/iree-compile',
  output: 'compiler_script.c',
  command: [find_program('../core/base/embed.py'), meson.project_source_root(), '@OUTPUT@', '@INPUT@'],
)
executable(
  'iree-compile',
  ['standins/compiler.c', compiler_script],
  include_directories: root,
  dependencies: glib.partial_dependency(compile_args: true, includes: true),
  override_options: unsanitized,
)
executable('stalling', 'standins/stalling.c', dependencies: fuse, override_options: unsanitized)

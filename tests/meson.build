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

unsanitized = ['b_sanitize=none']
executable('instant', 'standins/instant.c', override_options: unsanitized)
shared_module('fault', 'standins/fault.c', override_options: unsanitized)

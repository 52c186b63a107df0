# What is installed besides the program. The program writes its own man pages.
foreach section : meson.can_run_host_binaries() ? ['1', '5'] : []
  custom_target(
    output: 'merlinfs.' + section,
    command: [program, '--reference', 'merlinfs.' + section],
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + section,
  )
endforeach

configure_file(
  input: 'merlinfs@.service.in',
  output: 'merlinfs@.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: datadir / 'systemd/user',
)

install_data(
  'check-regressions',
  'drop-in',
  'models.mk',
  'notify-bitstream',
  'recompile-on-save',
  install_dir: datadir / 'merlinfs',
)
install_subdir('example', install_dir: datadir / 'merlinfs')
install_subdir('../docs', strip_directory: true, install_dir: datadir / 'doc/merlinfs')
install_data('../LICENSE', rename: 'copyright', install_dir: datadir / 'doc/merlinfs')

project(
  'merlinfs',
  'c',
  version: '0.2.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0',
  default_options: ['c_std=gnu17', 'warning_level=2', 'buildtype=debugoptimized'],
)

module_dir = get_option('libdir') / 'merlinfs'
modules_from_bin = run_command(
  'realpath', '--canonicalize-missing', '--no-symlinks',
  '--relative-to', get_option('prefix') / get_option('bindir'),
  get_option('prefix') / module_dir,
  check: true,
).stdout().strip()

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DMERLINFS_VERSION="@0@"'.format(meson.project_version()),
  '-DMODULES_FROM_BIN="@0@"'.format(modules_from_bin),
  '-DFUSE_USE_VERSION=35',
  '-fno-plt',
  '-Wformat=2',
  '-Wmissing-prototypes',
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wundef',
  '-Wvla',
  '-Wwrite-strings',
  '-Wno-unused-parameter', # callbacks have fixed signatures
  '-Wno-missing-field-initializers', # rows of tables leave out what they do not use
  language: 'c',
)

root = include_directories('.')
glib = dependency('glib-2.0', version: '>=2.74', include_type: 'system')
jansson = dependency('jansson', version: '>=2.14')
fuse = dependency('fuse3', version: '>=3.12', include_type: 'system')
common = [
  glib,
  jansson,
  fuse,
  dependency('libelf'),
  dependency('nettle'),
  dependency('yaml-0.1'),
  cc.find_library('m'),
]

# Each directory adds to these.
sources = []
embedded = [] # files, for core/base/embedded.h
modules = {} # NAME: [sources, dependencies], for core/base/module.h

subdir('core')
subdir('targets')
subdir('recipes')
subdir('fs')

sources += custom_target(
  input: embedded,
  output: 'embedded_files.c',
  command: [find_program('core/base/embed.py'), meson.project_source_root(), '@OUTPUT@', '@INPUT@'],
)
library = static_library('merlinfs', sources, include_directories: root, dependencies: common)

program = executable(
  'merlinfs',
  main,
  link_whole: library,
  include_directories: root,
  dependencies: common,
  export_dynamic: true,
  install: true,
)

foreach name, parts : modules
  shared_module(
    'merlinfs-' + name,
    parts[0],
    name_prefix: '',
    include_directories: root,
    dependencies: [glib, jansson, parts[1]],
    install: true,
    install_dir: module_dir,
  )
endforeach

subdir('contrib')
subdir('tests')

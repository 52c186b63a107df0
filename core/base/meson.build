sources += files(
  'base.c',
  'elf.c',
  'embedded.c',
  'files.c',
  'json.c',
  'list.c',
  'machine.c',
  'module.c',
  'processes.c',
  'text.c',
  'yaml.c',
  'yaml_edit.c',
)

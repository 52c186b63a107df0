sources += files(
  'daemon.c',
  'device.c',
  'device_file.c',
  'directories.c',
  'lease.c',
  'link.c',
  'link_message.c',
  'output.c',
  'plan.c',
  'self.c',
  'spawn.c',
  'step.c',
)

sources += files(
  'emulator.c',
  'excerpt.c',
  'locate.c',
  'rehearsal.c',
  'spans.c',
)

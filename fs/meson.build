main = files('main.c')
sources += files(
  'command.c',
  'fuse/attributes.c',
  'fuse/directories.c',
  'fuse/files.c',
  'fuse/mount.c',
  'fuse/node.c',
  'fuse/render.c',
  'fuse/session.c',
  'fuse/waits.c',
  'subjects.c',
  'tree/lines.c',
  'tree/place.c',
  'tree/setting.c',
  'tree/shape.c',
  'tree/spot.c',
  'tree/trigger.c',
  'watch/news.c',
  'watch/poker.c',
  'watch/pokes.c',
  'watch/snapshot.c',
)
subdir('reference')

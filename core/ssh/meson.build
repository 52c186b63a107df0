sources += files('endpoint.c', 'kept.c', 'ssh.c')
modules += {
  'ssh': [files('hostkey.c', 'keeper.c', 'login.c', 'session.c', 'wire.c'), dependency('libssh2')],
}

modules += {
  'ssh': [files('endpoint.c', 'hostkey.c', 'login.c', 'session.c', 'wire.c'), dependency('libssh2')],
}

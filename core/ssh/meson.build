modules += {
  'ssh': [
    files('endpoint.c', 'hostkey.c', 'keeper.c', 'login.c', 'session.c', 'ssh.c', 'wire.c'),
    dependency('libssh2'),
  ],
}

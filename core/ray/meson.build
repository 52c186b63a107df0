sources += files('cipher.c', 'client.c', 'package.c', 'pieces.c')
modules += {'curve': [files('curve.c'), dependency('hogweed')]}

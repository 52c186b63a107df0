sources += files('download.c', 'http.c')
modules += {'http': [files('curl.c'), dependency('libcurl', version: '>=7.87')]}

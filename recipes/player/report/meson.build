sources += files('describe.c', 'event.c', 'fields.c', 'outputs.c', 'received.c', 'report.c')

sources += files('element.c', 'protobuf.c', 'tensor.c')

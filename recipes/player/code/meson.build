sources += files('executable.c', 'library.c', 'loaded.c', 'old_qemu.c', 'riscv.c')

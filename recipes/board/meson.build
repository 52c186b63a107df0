sources += files('agent.c', 'board.c', 'qemu.c', 'remote.c', 'store.c')
embedded += files('agent.sh')

sources += files('agent.c', 'board.c', 'remote.c', 'store.c')
embedded += files('agent.sh')

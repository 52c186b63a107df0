sources += files('complete.c', 'reference.c', 'roff.c')
embedded += files('commands.md', 'tree.md')

datadir = get_option('datadir')
install_data('shells/merlinfs.bash', rename: 'merlinfs', install_dir: datadir / 'bash-completion/completions')
install_data('shells/merlinfs.fish', install_dir: datadir / 'fish/vendor_completions.d')
# Debian's zsh looks in a directory of its own for what packages bring.
zsh_dir = get_option('prefix') == '/usr' and import('fs').exists('/etc/debian_version') ? 'vendor-completions' : 'site-functions'
install_data('shells/merlinfs.zsh', rename: '_merlinfs', install_dir: datadir / 'zsh' / zsh_dir)

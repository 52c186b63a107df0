# Completion for merlinfs, which works out the candidates itself.

function __merlinfs_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l program merlinfs
    string match -q '*/merlinfs' -- $words[1]; and set program (string replace -r '^~' $HOME -- $words[1])
    set -e words[1]
    $program --complete $words "$typed" 2>/dev/null; or __fish_complete_path "$typed" ''
end

complete -c merlinfs --no-files --keep-order --arguments '(__merlinfs_complete)'

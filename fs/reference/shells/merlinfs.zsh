#compdef merlinfs merlin
# Completion for merlinfs, which works out the candidates itself.

local found program=merlinfs
local -a candidates
[[ $words[1] == */merlinfs ]] && program=${~words[1]}
if found=$($program --complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null); then
    candidates=(${${${(f)found}//:/\\:}/$'\t'/:})
    _describe -V merlinfs candidates
else
    compset -P '--*='
    _files
fi

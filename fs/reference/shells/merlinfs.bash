# shellcheck shell=bash
# Completion for merlinfs, which works out the candidates itself.

_merlinfs() {
    local word found words=() program=merlinfs
    [[ ${COMP_WORDS[0]} == */merlinfs ]] && program=${COMP_WORDS[0]/#\~/$HOME}
    # Bash cuts --name=value into three words, and replaces only the last.
    for word in "${COMP_WORDS[@]:1:COMP_CWORD}"; do
        [[ $word == = ]] || words+=("$word")
    done
    [[ $word == = ]] && words+=('')
    COMPREPLY=()
    if ! found=$("$program" --complete "${words[@]}" 2>/dev/null); then
        compopt -o default
    elif [[ $found ]]; then
        mapfile -t COMPREPLY <<<"$found"
        COMPREPLY=("${COMPREPLY[@]%%$'\t'*}")
    fi
}

complete -F _merlinfs merlinfs merlin

# shellcheck shell=sh disable=SC2013,SC2154,SC2034,SC2317
# Our end on the board, for any POSIX shell with busybox or coreutils. agent.c puts dir, mark,
# patience and peak_memory.sh before it. Each line of input is a command; long ones come with `&`, so
# that the end of the input, or silence, is always noticed and ends all that we started.
nl='
'
case $dir in /*) ;; *) dir=$HOME/$dir ;; esac
store=$dir/merlinfs-store
run=$dir/merlinfs-run-$mark
used=
watcher=
export MERLINFS_RUN="$mark"

# On both streams, so that each is known to be complete.
reply() {
    printf '\036%s %s\n' "$mark" "$*" >&2
    printf '\036%s %s\n' "$mark" "$*"
}

die() {
    reply "fault ${1%%"$nl"*}"
    exit 1
}

must() {
    said=$("$@" 2>&1) || die "${said:-$1 failed}"
}

# The program's process group, and whatever has left it but still carries our mark.
signal_all() {
    found=
    for group in $groups; do
        kill "-$1" "-$group" && found=yes
    done
    for path in $(grep -ls "MERLINFS_RUN=$mark" /proc/[0-9]*/environ); do
        path=${path%/*}
        kill "-$1" "${path##*/}" && found=yes
    done
    [ "$found" ]
}

finish() {
    trap '' EXIT HUP TERM PIPE
    exec 2>/dev/null
    unset MERLINFS_RUN
    # The group is led by the process that we started, or by its child if that is `time`. The file is
    # read once, since it is emptied when that process ends.
    groups=
    read -r groups <"$run/group" && for path in $(grep -ls "^PPid:.$groups\$" /proc/[0-9]*/status); do
        path=${path%/*}
        groups="$groups ${path##*/}"
    done
    signal_all TERM && for signal in CONT 0 0 0 0 0 0 0 0 KILL KILL; do
        signal_all $signal || break
        sleep 0.2
    done
    # shellcheck disable=SC2086 # hashes
    [ "$used" ] && cd "$store" && touch -c $used
    rm -rf "$run"
    kill "$watcher"
}

# A frozen link gives no end of input, and would keep the board locked.
watch() {
    exec >/dev/null 2>&1
    trap 'heard=yes' USR1
    trap 'kill $!; exit' TERM
    unset MERLINFS_RUN
    while :; do
        heard=
        sleep "$patience" 9<&- &
        until wait $! || ! kill -0 $!; do :; done
        size=$(ls -ln "$run/part")
        [ "$heard" ] || [ "$size" != "$before" ] || { finish; kill -KILL $$; exit; }
        before=$size
    done
}

# With the shell's own commands, since starting a program takes longer than all of this.
describe() {
    read -r host </proc/sys/kernel/hostname
    read -r kernel </proc/sys/kernel/osrelease
    read -r arch </proc/sys/kernel/arch || arch=$(uname -m)
    read -r load </proc/loadavg
    read -r cpus </sys/devices/system/cpu/present
    read -r id </etc/machine-id
    read -r serial </proc/device-tree/serial-number
    read -r model </proc/device-tree/model
    facts="host $host${nl}kernel $kernel${nl}arch $arch${nl}load $load${nl}cpus $cpus${nl}id $id$serial${nl}board $model"
    while IFS= read -r line && [ "$line" ]; do
        facts=$facts$nl$line
    done </proc/cpuinfo
    printf '%s\n' "$facts"
}

survey() {
    for old in "$dir"/merlinfs-run-????????-????-????-????-????????????; do
        [ ! -e "$old" ] || rm -rf "$old"
    done
    must mkdir -p -m 700 "$store" "$run" "$run/work"
    # shellcheck disable=SC3067
    [ -O "$store" ] || die "$store belongs to another user"
    cd "$run/work" || die "cannot enter $run"
    describe 2>/dev/null
    df -Pk "$store"
    echo "store $store"
    LC_ALL=C QUOTING_STYLE=literal ls -lntr "$store"
    reply 0
    peak_prepare "$run/peak" </dev/null
}

# COUNT blocks of SIZE, and no byte more.
take() {
    said=$(dd bs="$2" count="$1" iflag=fullblock 2>&1 >>"$run/part") || die "$said"
}

# A file gets its name, HASH, only when all SIZE bytes have come.
receive() {
    take $(($2 / 65536)) 65536
    [ $(($2 % 65536)) = 0 ] || take 1 $(($2 % 65536))
    [ "$(wc -c <"$run/part")" -eq "$2" ] || die "the upload was cut short"
    must chmod 500 "$run/part"
    must mv -f "$run/part" "$store/$1"
}

put() {
    case $3 in ./*/*) must mkdir -p "${3%/*}" ;; esac
    used="$used $2"
    if [ "$1" = link ]; then
        must ln -sf "$store/$2" "$3"
    else
        must cp "$store/$2" "$3"
        must chmod 755 "$3"
    fi
}

# Replies for each file in turn: 0 after its bytes, or that it is missing.
give() {
    for name; do
        [ -f "$name" ] || { reply missing; continue; }
        cat "$name"
        reply $?
        rm -f "$name"
    done
}

forget() {
    ! cmp -s "$store/$1" "$2" || rm -f "$2"
}

now() {
    now=0
    [ "$timed" = timed ] || return
    now=$(date +%s.%N)
    case ${now#*.} in ????????[0-9]) ;; *) read -r now rest </proc/uptime ;; esac
}

# timed|untimed KEY=VALUE... -- COMMAND...
call() {
    (supervise "$@") || die "the shell was killed, and ended without an answer"
}

supervise() {
    timed=$1
    shift
    merlinfs_setsid=/usr/bin/setsid
    [ -x "$merlinfs_setsid" ] || merlinfs_setsid=$(command -v setsid)
    now
    began=$now
    (
        while [ "$1" != -- ]; do
            export "${1?}"
            shift
        done
        shift
        # `time` stays outside the program's process group, which the program may signal.
        peak_exec ${merlinfs_setsid:+"$merlinfs_setsid"} "$@"
    ) &
    echo $! 2>/dev/null >"$run/group"
    wait $! 2>/dev/null
    status=$?
    now
    true 2>/dev/null >"$run/group"
    peak_read $status
    reply "$? $began $now $peak_kib"
}

# This ends whatever the login's own scripts have printed.
reply hello
trap finish EXIT
trap exit HUP TERM PIPE
lock=${MERLINFS_LOCKS:-/tmp}/merlinfs-board.lock
[ -e "$lock" ] || (umask 0 && true >>"$lock")
[ -r "$lock" ] || die "cannot open $lock"
exec 9<"$lock"
trap '' USR1
watch &
watcher=$!
trap - USR1
flock -n 9
case $? in 0) survey ;; 1) reply busy ;; *) die "it has no flock, of util-linux or busybox" ;; esac
while IFS= read -r request; do
    kill -USR1 "$watcher"
    eval "$request"
done

# shellcheck shell=sh disable=SC2034
# A command's maximum resident size. Linux tells that only to its parent, and no shell passes it on,
# so time(1) runs the command. A machine without that program gives no size.

# peak_prepare FILE: the report will go there. The `time` of older busyboxes gives four times the
# size, so it is tried on a process of a little over 8 MiB.
peak_prepare() {
    peak_file=$1
    peak_time=$(IFS=:; for bin in $PATH; do [ -x "$bin/time" ] && echo "$bin/time" && break; done)
    peak_tried=$("$peak_time" -f 'KiB %M' dd if=/dev/zero of=/dev/null bs=8192k count=1 2>&1)
    peak_tried=${peak_tried##*KiB }
    case $peak_tried in '' | *[!0-9]*) peak_tried=0 ;; esac
    case $((peak_tried / 8192)) in
    [1-3]) peak_divisor=1 ;;
    [4-9] | 1[0-5]) peak_divisor=4 ;;
    *) peak_time= ;;
    esac
}

# peak_exec COMMAND...: the report's first line takes its place on the disk, which the command may
# fill.
peak_exec() {
    if [ "$peak_time" ] && echo 2>/dev/null >"$peak_file"; then
        set -- "$peak_time" -f %M -a -o "$peak_file" -- "$@"
    fi
    exec "$@"
}

# peak_read STATUS: sets `peak_kib`, or empties it, and returns the command's status as a shell gives
# it. That of busybox's `time` is a signal's bare number.
peak_read() {
    peak_status=$1
    peak_kib=
    [ "$peak_time" ] && [ -f "$peak_file" ] || return "$peak_status"
    while read -r peak_line; do
        case $peak_line in
        *' by signal '*) peak_status=$((128 + ${peak_line##* })) ;;
        [1-9]*) peak_kib=$((peak_line / peak_divisor)) ;;
        esac
    done <"$peak_file"
    return "$peak_status"
}

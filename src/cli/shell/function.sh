# shellcheck shell=bash
# No program can change its shell's folder, so teamtree leaves the folder in a file for this function.
teamtree() {
    local teamtree_file teamtree_status=0
    teamtree_file=$(command mktemp) || return
    command teamtree --cd-file "$teamtree_file" "$@" || teamtree_status=$?
    if [ -s "$teamtree_file" ]; then
        builtin cd -- "$(command cat -- "$teamtree_file")" || teamtree_status=$?
    fi
    command rm -f -- "$teamtree_file"
    return "$teamtree_status"
}

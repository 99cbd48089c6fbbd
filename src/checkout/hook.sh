#!/bin/sh
# teamtree's stand-in for a git hook, in teammates' worktrees only.
# It runs the repository's own hook of this name and, before a commit, the ownership guard.

ours=${0%/*}
name=${0##*/}
newline='
'

# Our folder is the last value of the setting. The one before it is the repository's own.
theirs=$(git config --type=path --get-all core.hooksPath)
theirs=${theirs%"$ours"}
theirs=${theirs%"$newline"}
theirs=${theirs##*"$newline"}
hook=${theirs:-${ours%/*/*}/hooks}/$name

guard() {
    if [ -x "$ours/../program" ]; then
        "$ours/../program" guard-commit
    elif command -v teamtree >/dev/null; then
        teamtree guard-commit
    else
        echo "teamtree is not installed, so ownership is checked only at the merge" >&2
    fi
}

if [ "$name" = pre-commit ]; then
    guard || exit
    [ -x "$hook" ] || exit 0
    "$hook" "$@" || exit
    # Their hook may have staged more.
    guard
elif [ -x "$hook" ]; then
    exec "$hook" "$@"
fi

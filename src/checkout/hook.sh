#!/bin/sh
# teamtree's stand-in for a git hook, in teammates' worktrees only.
# It runs the repository's own hook of this name and, before a commit, the ownership guard.

ours=${0%/*}
name=${0##*/}

# The repository's own folder is the last value of the setting that is not ours in some spelling.
hook=$ours/../../hooks/$name
values=$(git config --type=path --get-all core.hooksPath)
set -f
IFS='
'
# Ours is cut off whole before the split, since it may have a line break in it.
for folder in ${values%"$ours"}; do
    # shellcheck disable=SC3013 # Every sh has -ef, and POSIX has had it since 2024.
    [ "$folder" -ef "$ours" ] || hook=$folder/$name
done
unset IFS

# Their hook may be ours again behind a link, or may run git in a way that comes back here.
# Each round adds an x, and after a few rounds only the guard runs.
TEAMTREE_HOOK_DEPTH=x${TEAMTREE_HOOK_DEPTH-}
export TEAMTREE_HOOK_DEPTH
# shellcheck disable=SC3013
if [ "$hook" -ef "$0" ]; then
    hook=
elif [ ${#TEAMTREE_HOOK_DEPTH} -gt 6 ] && [ -x "$hook" ]; then
    echo "teamtree: the $name hook keeps calling itself, so it is not run again" >&2
    hook=
fi

guard() {
    copy=${HOME-}/.local/share/teamtree/bin/teamtree
    if [ -x "$ours/../program" ]; then
        "$ours/../program" guard-commit
    elif [ -x "$copy" ]; then
        "$copy" guard-commit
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

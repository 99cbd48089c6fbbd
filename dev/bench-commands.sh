#!/usr/bin/env bash
# Times every command on a clone of one repository, beside the git commands that do the same job.
#
#     dev/bench-commands.sh PROGRAM REPOSITORY [ROUNDS]
#
# Each round is the day of a team of three, once with teamtree and once with plain git. The agent is
# a command that changes one file, and the remote is a bare repository on this disk.
set -euo pipefail
usage="usage: $0 PROGRAM REPOSITORY [ROUNDS]"
program=$(realpath "${1:?$usage}")
rounds=${3:-5}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
git clone --quiet --bare "${2:?$usage}" "$scratch/origin.git"
export HOME=$scratch GIT_CONFIG_NOSYSTEM=1 LC_ALL=C PATH=${program%/*}:$PATH
git config --global user.name Lead
git config --global user.email lead@example.invalid
git config --global gc.auto 0
git clone --quiet "$scratch/origin.git" "$scratch/lead"
cd "$scratch/lead"
target=$(git branch --show-current)
start=$(git rev-parse HEAD)
worktrees=$scratch/lead.teamtree

# `timed TOOL JOB COMMAND...` notes the microseconds that the command takes.
timed() {
    sync --file-system .
    local began=${EPOCHREALTIME/./}
    "${@:3}" > "$scratch/said" 2>&1 || { cat "$scratch/said" >&2; exit 1; }
    echo "$2 $1 $((${EPOCHREALTIME/./} - began))" >> "$scratch/times"
}

# `ours COMMAND ARGUMENTS...` times a command of teamtree's under its own name.
ours() { timed teamtree "$1" teamtree "$@"; }

# `for_each COMMAND...` runs the command for each teammate, with its name in place of `%`.
for_each() { for name in a b c; do "${@//%/$name}"; done; }

commit_in() {
    mkdir -p "$1/$2"
    echo "$RANDOM" >> "$1/$2/file"
    git -C "$1" add "$2"
    git -C "$1" commit --quiet --no-verify --message work
}

# Git trusts an index only once its files are a second older than it.
settle() { sleep 1; for_each git -C "$worktrees/%" status > /dev/null; git status > /dev/null; }

start_over() {
    rm -f teamtree.toml
    git reset --quiet --hard "$start"
    git -C "$scratch/origin.git" branch --list 'teamtree/*' 'plain/*' | xargs -r git -C "$scratch/origin.git" branch --quiet -D
    git fetch --quiet --prune
}

day_with_teamtree() {
    ours init --dry-run
    # shellcheck disable=SC2016  # The agent's shell expands this.
    echo 'agent = ["sh", "-c", "mkdir -p $TEAMTREE_NAME; echo 1 >> $TEAMTREE_NAME/by-agent"]' > teamtree.toml
    ours up a=a/ b=b/ c=c/
    for_each commit_in "$worktrees/%" %
    commit_in . moved
    settle
    ours status
    ours diff
    ours check
    ours path a
    ours owner a/file
    ours brief a
    ours run a -- true
    ours claim a free
    ours give b free
    ours unclaim b free
    ours sync
    ours try -- true
    ours merge
    ours undo
    ours doctor
    ours log
    commit_in "$worktrees/a" stray
    ours drop a
    ours install claude
    ours uninstall claude
    ours remove c --force
    ours restore c
    ours start a --headless --task go
    ours wait
    timed teamtree 'done' teamtree -C "$worktrees/a" 'done'
    ours send a more
    ours stop a
    settle
    ours land a --commit --unfinished
    teamtree undo > /dev/null
    settle
    ours cleanup
    ours new task --land
    ours gc --older-than 0
    start_over

    teamtree up a=a/ b=b/ c=c/ --into "origin/$target" > /dev/null 2>&1
    for_each commit_in "$worktrees/%" %
    settle
    ours push
    teamtree cleanup --discard > /dev/null
    teamtree gc --older-than 0 > /dev/null
    start_over
}

merge_and_remove() {
    git merge --no-ff --no-edit "plain/$1"
    git worktree remove "$worktrees/$1"
    git branch --delete --force "plain/$1"
}

try_with_git() {
    git worktree add --detach "$worktrees/trial"
    for_each git -C "$worktrees/trial" merge --no-ff --no-edit plain/%
}

task_with_git() {
    git worktree add -b plain/task "$worktrees/task"
    commit_in "$worktrees/task" task
    merge_and_remove task
}

day_with_git() {
    timed git up for_each git worktree add -b plain/% "$worktrees/%"
    for_each commit_in "$worktrees/%" %
    commit_in . moved
    settle
    timed git status for_each git -C "$worktrees/%" status
    timed git diff for_each git -C "$worktrees/%" diff --merge-base "$target"
    timed git check for_each git -C "$worktrees/%" diff --name-only --merge-base "$target"
    timed git push for_each git -C "$worktrees/%" push origin plain/%
    timed git sync for_each git -C "$worktrees/%" merge --no-edit "$target"
    timed git try try_with_git
    git worktree remove "$worktrees/trial"
    local before
    before=$(git rev-parse HEAD)
    timed git merge for_each git merge --no-ff --no-edit plain/%
    timed git undo git reset --keep "$before"
    commit_in "$worktrees/a" stray
    timed git drop git -C "$worktrees/a" revert --no-edit HEAD
    timed git remove git worktree remove --force "$worktrees/c"
    timed git restore git worktree add "$worktrees/c" plain/c
    settle
    timed git land merge_and_remove a
    git worktree add --quiet -b plain/a "$worktrees/a"
    commit_in "$worktrees/a" a
    settle
    timed git cleanup for_each merge_and_remove %
    timed git new task_with_git
    start_over
}

median_of() {
    awk -v job="$1" -v tool="$2" '$1 == job && $2 == tool { print $3 }' "$scratch/times" |
        sort -n | sed -n "$((rounds / 2 + 1))p"
}

for _ in $(seq "$rounds"); do
    day_with_teamtree
    day_with_git
done

echo "$(git ls-files | wc -l) files; $(git version); medians of $rounds rounds"
awk '!seen[$1]++ { print $1 }' "$scratch/times" | while read -r job; do
    echo "$job $(median_of "$job" teamtree) $(median_of "$job" git)"
done | awk '{ printf "%-10s %8.1f ms", $1, $2 / 1000 }
    $3 { printf "   git %8.1f ms %6.2f x", $3 / 1000, $2 / $3 }
    { print "" }'

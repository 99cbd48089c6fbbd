#!/usr/bin/env bash
# Starts a team on a feature: an owner for each layer, and tests after the others.
# The team is that of teamtree.toml or, if that names nobody, what `teamtree init` would write.
# Claude Code leads it. With --agent, each teammate is a headless agent on that host instead.
set -euo pipefail

usage() {
    echo "usage: ${0##*/} --feature TEXT [--agent HOST] [--dry-run] [-- HOST-ARGS...]" >&2
    exit "${1:-2}"
}

feature='' agent='' dry_run=''
while [ $# -gt 0 ]; do
    case $1 in
        --feature) [ $# -ge 2 ] || usage; feature=$2; shift 2 ;;
        --agent) [ $# -ge 2 ] || usage; agent=$2; shift 2 ;;
        --dry-run) dry_run=--dry-run; shift ;;
        -h | --help) usage 0 2>&1 ;;
        --) shift; break ;;
        *) usage ;;
    esac
done
[ -n "$feature" ] || usage

own=$(git rev-parse --show-toplevel)/teamtree.toml
if grep -qs '^[^#]*teammates' "$own"; then
    teamtree up $dry_run
else
    file=$(mktemp)
    trap 'rm -f "$file"' EXIT
    if [ -f "$own" ]; then
        { cat "$own"; echo; teamtree init --dry-run | sed -n '/^\[teammates/,$p'; } > "$file"
    else
        teamtree init --dry-run > "$file"
    fi
    teamtree up --file "$file" $dry_run
fi

if [ -z "$agent" ]; then
    teamtree claude $dry_run -- "Build this feature with your team. Agree on the interfaces \
between the layers first, then spawn each teammate whose layer it touches. Whoever owns the tests \
runs \`teamtree sync\` to get the others' commits. When all have committed, run \`teamtree cleanup\`.

The feature: $feature" ${1+"$@"}
elif [ -n "$dry_run" ]; then
    echo "Would start $agent for each teammate, wait for them, and land their work."
else
    teamtree start --land --agent "$agent" --task "Build your part of this feature, in your \
own files. If it needs nothing of you, change nothing.

The feature: $feature" -- ${1+"$@"}
fi

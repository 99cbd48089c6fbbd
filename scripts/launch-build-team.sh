#!/usr/bin/env bash
# Starts a Claude Code team on a feature: an owner for each layer, and tests after the others.
# The team is that of teamtree.toml or, without one, what `teamtree init` would write.
set -euo pipefail

usage() {
    echo "usage: ${0##*/} --feature TEXT [--dry-run] [-- CLAUDE-ARGS...]" >&2
    exit 2
}

feature='' dry_run=''
while [ $# -gt 0 ]; do
    case $1 in
        --feature) [ $# -ge 2 ] || usage; feature=$2; shift 2 ;;
        --dry-run) dry_run=--dry-run; shift ;;
        --) shift; break ;;
        *) usage ;;
    esac
done
[ -n "$feature" ] || usage

file=$(git rev-parse --show-toplevel)/teamtree.toml
if [ -f "$file" ]; then
    teamtree up $dry_run
else
    file=$(mktemp)
    trap 'rm -f "$file"' EXIT
    teamtree init --dry-run > "$file"
    teamtree up --file "$file" $dry_run
fi

teamtree claude $dry_run -- "Build this feature with your team. Agree on the interfaces between the \
layers first, then spawn each teammate whose layer it touches. Whoever owns the tests runs \
\`teamtree sync\` to get the others' commits. When all have committed, run \`teamtree cleanup\`.

The feature: $feature" "$@"

#!/usr/bin/env bash
# Starts Claude Code teammates on one bug, each with a hypothesis and a scratch worktree.
set -euo pipefail

usage() {
    echo "usage: ${0##*/} --bug TEXT [--count N] [--dry-run] [-- CLAUDE-ARGS...]" >&2
    exit "${1:-2}"
}

bug='' count=3 dry_run=''
while [ $# -gt 0 ]; do
    case $1 in
        --bug) [ $# -ge 2 ] || usage; bug=$2; shift 2 ;;
        --count) [ $# -ge 2 ] || usage; count=$2; shift 2 ;;
        --dry-run) dry_run=--dry-run; shift ;;
        -h | --help) usage 0 2>&1 ;;
        --) shift; break ;;
        *) usage ;;
    esac
done
[ -n "$bug" ] || usage
case $count in [1-9]) ;; *) usage ;; esac

# The same bug gets the same team, so that a second launch goes on with the first's work.
team=bug-$(printf %s "$bug" | git hash-object --stdin | cut -c1-6)
names=()
for ((n = 1; n <= count; n++)); do names+=("$team-$n"); done
teamtree up --team "$team" "${names[@]}" --mode scratch $dry_run

teamtree claude --team "$team" $dry_run -- "Find the cause of this bug with your team. Give each teammate a \
different hypothesis to prove or refute in its own worktree. Each commits its fix, if it finds one, and \
writes its evidence in its \$TEAMTREE_OUT. Land the best fix with \`teamtree merge NAME\`; \
\`teamtree cleanup\` then rescues the others.

The bug: $bug" ${1+"$@"}

#!/usr/bin/env bash
# Starts teammates on one bug, each with a hypothesis and a scratch worktree.
# Claude Code leads them. With --agent, each is a headless agent on that host instead.
set -euo pipefail

usage() {
    echo "usage: ${0##*/} --bug TEXT [--count N] [--agent HOST] [--dry-run] [-- HOST-ARGS...]" >&2
    exit "${1:-2}"
}

bug='' count=3 agent='' dry_run=''
while [ $# -gt 0 ]; do
    case $1 in
        --bug) [ $# -ge 2 ] || usage; bug=$2; shift 2 ;;
        --count) [ $# -ge 2 ] || usage; count=$2; shift 2 ;;
        --agent) [ $# -ge 2 ] || usage; agent=$2; shift 2 ;;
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

if [ -z "$agent" ]; then
    teamtree claude --team "$team" $dry_run -- "Find the cause of this bug with your team. Give \
each teammate a different hypothesis to prove or refute in its own worktree. Each commits its fix, \
if it finds one, and writes its evidence in its \$TEAMTREE_OUT. Land the best fix with \
\`teamtree merge NAME\`; \`teamtree cleanup\` then rescues the others.

The bug: $bug" ${1+"$@"}
elif [ -n "$dry_run" ]; then
    echo "Would start $agent for each teammate, and wait for them."
else
    # With no lead to hand out hypotheses, each teammate takes a different place in its own list.
    for ((n = 1; n <= count; n++)); do
        teamtree start --team "$team" "$team-$n" --headless --agent "$agent" --task "List the \
$count likeliest causes of this bug, likeliest first. Others take the rest, so prove or refute only \
number $n. Commit a fix if you find one, and write your evidence in findings.md, in your folder for \
reports.

The bug: $bug" -- ${1+"$@"}
    done
    teamtree wait --team "$team"
    for name in "${names[@]}"; do
        echo "Findings of $name: $(teamtree path "$name").out"
    done
    echo "To land the best fix: teamtree merge NAME"
    echo "To rescue the rest and remove them: teamtree cleanup --team $team"
fi

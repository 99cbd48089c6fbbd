#!/usr/bin/env bash
# Times `teamtree claim` while other clones hold many teammates, each with two patterns.
#
#     dev/bench-claim.sh PROGRAM [CLONES [TEAMMATES_EACH]]
#
# The remote is a bare repository on this disk, so a network would add its time for one fetch and
# one push. Processor time includes git's on both sides.
set -euo pipefail
program=$(realpath "${1:?usage: $0 PROGRAM [CLONES [TEAMMATES_EACH]]}")
clones=${2:-200}
each=${3:-5}
runs=11

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export HOME=$scratch GIT_CONFIG_NOSYSTEM=1 LC_ALL=C
cd "$scratch"
git config --global user.name Lead
git config --global user.email lead@example.invalid
git init --quiet --bare --initial-branch main origin.git
git init --quiet --initial-branch main lead
cd lead
printf '%s\n' 'into = "origin/main"' 'remote-ownership = true' > teamtree.toml
git add teamtree.toml
git commit --quiet --message Start
git remote add origin ../origin.git
git push --quiet origin main

# Prints what a clone would have published.
clone_file() {
    local teammates='' n
    for ((n = 1; n <= each; n++)); do
        teammates+=",{\"name\":\"t$n\",\"patterns\":[\"src/c$1/t$n/\",\"docs/c$1-t$n-*.md\"]}"
    done
    echo "{\"who\":\"Clone $1\",\"renewed\":\"$now\",\"teammates\":[${teammates#,}]}"
}

now=$(date -u +%Y-%m-%dT%H:%M:%SZ)
{
    printf 'commit refs/teamtree/owners/main\ncommitter Lead <> 0 +0000\ndata 0\n'
    for ((clone = 1; clone <= clones; clone++)); do
        printf 'M 100644 inline %s.json\ndata <<END\n%s\nEND\n' "$clone" "$(clone_file "$clone")"
    done
} | git -C ../origin.git fast-import --quiet

"$program" up me=mine/ > /dev/null
if "$program" claim me "src/c$clones/t$each/file" 2> /dev/null; then
    echo "The last remote teammate's file was not refused." >&2
    exit 1
fi

TIMEFORMAT='%R %U %S'
for ((run = 1; run <= runs; run++)); do
    { time "$program" claim me "free/$run" > /dev/null; } 2>> "$scratch/times"
done
median() { awk "{ print $1 }" "$scratch/times" | sort -n | sed -n "$((runs / 2 + 1))p"; }
echo "claim with $((clones * each)) remote teammates in $clones clones, median of $runs runs:"
echo "$(median "\$1") s on the clock, $(median "\$2 + \$3") s of processor time"

#!/usr/bin/env bash
# This made 1-landed.tar.gz, in an empty /SANDBOX and with the teamtree of commit f154a9e on PATH.
# It stays as a description of the sample. The sample is never made again.
set -eu
export HOME=/SANDBOX GIT_CONFIG_NOSYSTEM=1
git config --global user.name Lead
git config --global user.email lead@example.invalid
git init -q --template= -b main /SANDBOX/repo
cd /SANDBOX/repo
trees=/SANDBOX/repo.teamtree
save() { git -C "$1" add -A && git -C "$1" commit -qm work; }

mkdir a b c
echo a > a/f; echo b > b/f; echo c > c/f
echo .env > .gitignore; echo SECRET=1 > .env
echo "strategy = 'squash'" > teamtree.toml
save .
teamtree up w=a/ kept=b/ gone=c/

# w lands by a squash, and then takes a part of it back.
echo 1 > $trees/w/a/f; echo 1 > $trees/w/a/tmp; save $trees/w
teamtree merge w
echo 2 > $trees/w/a/f; rm $trees/w/a/tmp; save $trees/w

# kept leaves its branch, and gone is discarded with staged, unstaged and ignored work.
echo kept > $trees/kept/b/f; save $trees/kept
teamtree cleanup --keep-branch kept
echo staged > $trees/gone/c/f; git -C $trees/gone add c/f
echo unstaged > $trees/gone/c/f; echo EDITED > $trees/gone/.env
teamtree cleanup --discard gone

rm .git/teamtree/program
tar -C /SANDBOX --numeric-owner -czf /SANDBOX/1-landed.tar.gz repo repo.teamtree

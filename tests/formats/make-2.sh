#!/usr/bin/env bash
# This made 2.tar.gz, in an empty /SANDBOX and with teamtree 0.2.0, which is commit 2a95af6, on PATH.
# It stays as a description of the sample. The sample is never made again.
set -eu
export HOME=/SANDBOX GIT_CONFIG_NOSYSTEM=1
git config --global user.name Lead
git config --global user.email lead@example.invalid
git init -q --template= -b main /SANDBOX/repo
cd /SANDBOX/repo
trees=/SANDBOX/repo.teamtree
save() { git -C "$1" add -A && git -C "$1" commit -qm "${2:-work}"; }

for folder in a b c d e; do mkdir $folder; echo $folder > $folder/f; done
echo .env > .gitignore; echo SECRET=1 > .env
echo "strategy = 'squash'" > teamtree.toml
save . start
git clone -q --template= --bare . ../origin.git
git remote add origin ../origin.git; git fetch -q

# w lands on main by a squash, syncs a commit that the lead then drops, and deletes a landed file.
teamtree up w=a/
echo 1 > $trees/w/a/f; echo 1 > $trees/w/a/tmp; save $trees/w
teamtree merge w -m Land
echo 1 > dropped; save . dropped; teamtree sync w; git reset -q --hard HEAD~
echo 2 > $trees/w/a/f; rm $trees/w/a/tmp; save $trees/w

# pr has an open pull request, to which a reviewer has added, and a commit that is not pushed.
teamtree up --team review --into origin/main pr=b/ joint=c/ gone=d/
echo 1 > $trees/pr/b/f; save $trees/pr first
teamtree push pr
git clone -q --template= -b teamtree/pr ../origin.git ../reviewer
echo 1 > ../reviewer/e/reviewed; save ../reviewer review; git -C ../reviewer push -q
rm -rf ../reviewer
echo 2 > $trees/pr/b/f; save $trees/pr second

# joint has its work on a branch of --together.
echo 1 > $trees/joint/c/f; save $trees/joint
teamtree push joint --together all

# gone is discarded with a pushed commit, and with staged, unstaged and ignored work.
echo pushed > $trees/gone/d/g; save $trees/gone
teamtree push gone
echo staged > $trees/gone/d/f; git -C $trees/gone add d/f
echo unstaged > $trees/gone/d/f; echo EDITED > $trees/gone/.env
teamtree cleanup --discard gone
teamtree cleanup --no-merge pr

rm .git/teamtree/program
tar -C /SANDBOX --numeric-owner -czf /SANDBOX/2.tar.gz repo repo.teamtree origin.git

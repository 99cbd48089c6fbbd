#!/usr/bin/env bash
# This made 3.tar.gz, in an empty /SANDBOX and with teamtree 0.3.0, which is commit 6553d6e, on PATH.
# It stays as a description of the sample. The sample is never made again.
set -eu
export HOME=/SANDBOX GIT_CONFIG_NOSYSTEM=1
git config --global user.name Lead
git config --global user.email lead@example.invalid
trees=/SANDBOX/repo.teamtree
save() { git -C "$1" add -A && git -C "$1" commit -qm "${2:-work}"; }
for name in repo set/back set/front; do
    git init -q --template= -b main /SANDBOX/$name
    for folder in a b c d; do mkdir /SANDBOX/$name/$folder; echo $folder > /SANDBOX/$name/$folder/f; done
    printf '.env\ndist/\nnode_modules/\n' > /SANDBOX/$name/.gitignore
    echo SECRET=1 > /SANDBOX/$name/.env
    save /SANDBOX/$name start
done
cd /SANDBOX/repo
echo '{}' > package.json
cat > teamtree.toml <<'END'
agent = ["sh", "-ec"]
spares = 2
setup = "mkdir -p node_modules/left-pad; echo pad > node_modules/left-pad/index.js"
END
save . team

# The agent of w has finished its task. That of halted has failed, and a message waits for it.
teamtree up w=a/ halted=b/ gone=c/
teamtree start w --headless --task 'echo finished > a/f; git commit -qam finished'
teamtree start halted --headless --task 'test -e ../../go; echo task >> b/f' || true
teamtree wait || true
TEAMTREE_AGENT=1 teamtree send halted 'echo message >> b/f'

# gone has landed. Its worktree is a spare, and its build output is set aside.
echo landed > $trees/gone/c/f; save $trees/gone
mkdir $trees/gone/dist; echo built > $trees/gone/dist/app.js
teamtree cleanup gone

# both has work in two repositories, and an edited copy of a setting in one of them.
cd /SANDBOX/set
echo 'repos = ["back", "front"]' > teamtree.toml
teamtree up both=back/a/,front/a/
for name in back front; do
    echo both > /SANDBOX/set.teamtree/both/$name/a/f; save /SANDBOX/set.teamtree/both/$name
done
echo EDITED > /SANDBOX/set.teamtree/both/front/.env

sleep 2
rm -f /SANDBOX/{repo,set/back,set/front}/.git/teamtree/program
tar -C /SANDBOX --numeric-owner -czf /SANDBOX/3.tar.gz repo repo.teamtree set set.teamtree

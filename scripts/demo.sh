#!/usr/bin/env bash
# A team's whole life, in a scratch repository that is deleted afterwards.
# It uses the teamtree on PATH, or else builds this checkout's.
set -euo pipefail

if ! command -v teamtree > /dev/null; then
    project=$(cd "$(dirname "$0")/.." && pwd)
    cargo build --quiet --locked --manifest-path "$project/Cargo.toml" --target-dir "$project/target"
    PATH=$project/target/debug:$PATH
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export GIT_CONFIG_GLOBAL=$scratch/gitconfig
git config --global user.name Demo
git config --global user.email demo@example.invalid
git init --quiet --initial-branch=main "$scratch/shop"
cd "$scratch/shop"
mkdir -p backend/tests frontend
touch backend/api.py backend/tests/test_api.py frontend/app.js
echo .env > .gitignore
echo API_KEY=secret > .env
git add --all
git commit --quiet --message Start

show() {
    printf '\n$ %s\n' "$*"
    "$@" 2>&1
}

# What an agent would do: write a file in its worktree, and commit.
commit_as() {
    echo "by $1" >> "$(teamtree path "$1")/$2"
    teamtree run "$1" -- git commit --quiet --all --message "Change $2"
}

show teamtree up backend=backend/ frontend=frontend/ tests=backend/tests/
commit_as backend backend/api.py
commit_as frontend frontend/app.js

printf '\n# frontend tries to commit a file that is not its own:\n'
commit_as frontend backend/api.py 2>&1 || teamtree run frontend -- git restore backend/api.py

printf '\n# backend edits its .env, which git ignores.\n'
echo DEBUG=1 >> "$(teamtree path backend)/.env"

show teamtree status
show teamtree cleanup
show git log --graph --format=%s
show teamtree undo

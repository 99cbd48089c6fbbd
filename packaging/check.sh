#!/usr/bin/env bash
# check.sh FOLDER: installs each package that `pack` has made for this machine, as a user without
# Rust would. It runs a team's whole life with each, and deletes the program halfway through.
# It needs git, uv, pipx, Node.js and npm, and uses no network.
set -euo pipefail

dist=$(cd "$1" && pwd -P)
scratch=$(cd "$(mktemp -d)" && pwd -P)
trap 'rm -rf "$scratch"' EXIT

# Only these tools and the system's are on PATH from here on.
mkdir "$scratch/tools"
for tool in git uv pipx node npm; do
    ln -s "$(command -v "$tool")" "$scratch/tools/$tool"
done
python=$(python3 -c 'import sys; print(sys.executable)')
PATH=$scratch/tools:/usr/bin:/bin
if command -v cargo || command -v teamtree; then
    echo "These must not be on the system's PATH." >&2
    exit 1
fi
unset XDG_CONFIG_HOME XDG_DATA_HOME XDG_CACHE_HOME XDG_BIN_HOME PIPX_HOME PIPX_BIN_DIR
export GIT_CONFIG_NOSYSTEM=1 UV_OFFLINE=1 UV_PYTHON=$python

# Each of these puts a `teamtree` in $bin, and keeps all that it needs in $prefix.
with_archive() {
    mkdir "$bin"
    tar -xzf "$dist"/*.tar.gz -C "$bin" --strip-components 1
}
with_uv() {
    UV_TOOL_DIR=$prefix/uv UV_TOOL_BIN_DIR=$bin uv tool install --quiet "$dist"/*.whl
}
with_uvx() {
    mkdir "$bin"
    printf '#!/usr/bin/env bash\nexec uv --quiet --cache-dir %q tool run --from %q teamtree "$@"\n' \
        "$prefix/cache" "$dist"/*.whl > "$bin/teamtree"
    chmod +x "$bin/teamtree"
}
with_pipx() {
    PIPX_HOME=$prefix/pipx PIPX_BIN_DIR=$bin PIP_NO_INDEX=1 PIPX_DISABLE_SHARED_LIBS_AUTO_UPGRADE=1 \
        pipx install --quiet "$dist"/*.whl
}
with_npm() {
    npm install --global --offline --silent --prefix "$prefix" "$dist"/*.tgz
}

install() {
    mkdir "$prefix"
    "with_$way"
}

# Plays Claude Code: it runs the installed guard for a write by `api`, and prints the answer.
ask_guard() {
    node - "$api" "$api/$1" <<'END'
const [cwd, file_path] = process.argv.slice(2)
const call = { hook_event_name: "PreToolUse", cwd, tool_name: "Write", tool_input: { file_path } }
const { command } = require("./.claude/settings.local.json").hooks.PreToolUse[0].hooks[0]
const send = (payload) => require("child_process").execSync(command, { input: JSON.stringify(payload) })
process.stdout.write(send(call))
// A host that vanishes in the middle of a turn would leave the work unfinished.
send({ hook_event_name: "SessionEnd", cwd })
END
}

try() {
    export HOME=$scratch/$way
    prefix=$HOME/installed
    bin=$prefix/bin
    api=$HOME/shop.teamtree/api
    PATH=$bin:$PATH
    mkdir -p "$HOME/shop/api" "$HOME/shop/web"
    cd "$HOME/shop"
    git config --global user.name Lead
    git config --global user.email lead@example.invalid
    git init --quiet --initial-branch main
    echo old | tee api/f > web/f
    git add .
    git commit --quiet --message start

    install
    teamtree install claude
    teamtree up api=api/ web=web/
    status=0
    teamtree run api -- sh -c 'exit 42' || status=$?
    [ "$status" = 42 ]

    # Both guards must work without the program that set them up.
    rm -rf "$prefix"
    answer=$(ask_guard api/f)
    [ -z "$answer" ]
    [[ $(ask_guard web/f) == *"web owns it"* ]] || exit 1
    echo new | tee "$api/api/f" > "$api/web/f"
    [[ $(git -C "$api" commit --all --message both 2>&1) == *"web owns it"* ]] || exit 1
    git -C "$api" checkout --quiet web/f
    git -C "$api" commit --quiet --all --message mine

    install
    teamtree cleanup
    [ "$(cat api/f)" = new ]
    [ ! -e "$api" ]
}

for way in archive uv uvx pipx npm; do
    (try) > /dev/null
    echo "$way: ok"
done

#!/usr/bin/env bash
# Draws the README's picture from a real run of `teamtree status --watch` in tmux.
# Small scripts stand in for the agents. Usage: dev/picture.sh > docs/live-view.svg
set -euo pipefail

top=$(mktemp -d)
export GIT_CONFIG_GLOBAL=$top/gitconfig LC_ALL=C.UTF-8
unset NO_COLOR
panes() { tmux -u -f /dev/null -S "$top/tmux" "$@"; }
finish() {
    panes kill-server || true
    teamtree -C "$top/shop" stop > /dev/null || true
    rm -rf "$top"
}
trap finish EXIT

git config --global user.name Demo
git config --global user.email demo@example.invalid
git init -q -b main "$top/shop"
cd "$top/shop"
mkdir api web docs tests
printf 'def products():\n    return db.all("products")\n' > api/routes.py
echo 'render(home)' > web/app.js
echo '# Shop' | tee README.md > docs/index.md
touch tests/test_api.py
cat > "$top/agent" <<'END'
case $TEAMTREE_NAME in
api) printf '\ndef search(query):\n    words = query.lower().split()\n    return db.matching("products", words)\n' >> api/routes.py ;;
web) seq 41 > web/search.js; echo 'Search is at the top.' >> README.md ;;
docs) seq 12 >> docs/index.md; echo 'You can search.' >> README.md ;;
tests) seq 23 > tests/test_search.py; sleep 60 ;;
esac
git add --all; git commit --quiet --message 'Add search'
END
cat > teamtree.toml <<END
agent = ["sh", "$top/agent"]
shared = ["README.md"]
teammates.api = { owns = "api/", task = "Add an endpoint for search" }
teammates.web = { owns = "web/", task = "Add a search box" }
teammates.docs = { owns = "docs/", task = "Describe the search" }
teammates.tests = { owns = "tests/", task = "Test the search" }
END
git add --all
git commit --quiet --message Start
teamtree start --headless > /dev/null
teamtree wait api web docs > /dev/null

panes new-session -d -x 92 -y 19 'teamtree status --watch'
sleep 3
panes send-keys k k k j j Tab
sleep 1

# Each run of one style becomes a piece of text, placed by its column.
panes capture-pane -p -e | awk '
    BEGIN {
        split("#f47067 #57ab5a #c69026 #539bf5 #b083f0 #39c5cf", colours)
        print "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"805\" height=\"390\" xml:space=\"preserve\""
        print " font-family=\"DejaVu Sans Mono, Menlo, Consolas, monospace\" font-size=\"14\" fill=\"#cdd9e5\">"
        print "<rect width=\"100%\" height=\"100%\" rx=\"8\" fill=\"#1c2128\"/>"
    }
    function put(words,    bytes, width) {
        bytes = words
        gsub(/─|↑|↓|…/, "-", bytes)
        width = length(bytes)
        gsub(/&/, "\\&amp;", words); gsub(/</, "\\&lt;", words); gsub(/>/, "\\&gt;", words)
        if (words ~ /[^ ]/)
            printf "<text x=\"%.1f\" y=\"%d\"%s%s>%s</text>\n", 15 + column * 8.43, 10 + NR * 19, colour, weight, words
        column += width
    }
    {
        column = 0
        while (match($0, /\033\[[0-9;]*m/)) {
            put(substr($0, 1, RSTART - 1))
            count = split(substr($0, RSTART + 2, RLENGTH - 3), codes, ";")
            $0 = substr($0, RSTART + RLENGTH)
            for (n = 1; n <= count; n++) {
                if (codes[n] == 0 || codes[n] == 39) colour = ""
                if (codes[n] == 0) weight = ""
                if (codes[n] == 1) weight = " font-weight=\"bold\""
                if (codes[n] == 2) weight = " opacity=\"0.6\""
                if (codes[n] == 38) colour = " fill=\"" colours[codes[n += 2]] "\""
            }
        }
        put($0)
    }
    END { print "</svg>" }'

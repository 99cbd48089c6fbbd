#!/usr/bin/env bash
# Answers one request as GitLab's API would, from the files in $S/forge and the refs in $S/origin.git.
# The request is the argument. The answer is a status, some headers, an empty line and a body.
set -euo pipefail
cd "$S/forge"
request=$1
echo "$request" >> requests

file_or() { if [ -e "$1" ]; then cat "$1"; else echo "$2"; fi; }
answer() { printf '200 OK\nContent-Type: application/json\n%b\n%s' "${2-}" "$1"; }
# A list in NAME has a second page if there is a file NAME-2.
page_of() {
    if [[ $request == *'&page=2'* ]]; then
        answer "[$(cat "$1-2")]"
    elif [ -e "$1-2" ]; then
        answer "[$(cat "$1")]" 'Link: <https://gitlab.invalid/next>; rel="next"\n'
    else
        answer "[$(file_or "$1" '')]"
    fi
}
merge_request() {
    local head
    head=$(git -C "$S/origin.git" rev-parse refs/merge-requests/1/head)
    echo "{\"iid\": 1, \"web_url\": \"https://gitlab.invalid/acme/shop/-/merge_requests/1\",
        \"state\": \"$(file_or state opened)\", \"sha\": \"$head\", \"source_branch\": \"$(cat branch)\",
        \"target_branch\": \"main\", \"source_project_id\": 7, \"target_project_id\": 7, \"merge_commit_sha\": null,
        \"squash_commit_sha\": $(file_or merge null), \"has_conflicts\": false, \"detailed_merge_status\": \"mergeable\",
        \"updated_at\": \"2027-01-01T00:00:00.000Z\", \"user_notes_count\": 0,
        \"head_pipeline\": {\"id\": 3, \"project_id\": 7, \"sha\": \"$head\", \"ref\": \"$(cat branch)\",
            \"status\": \"failed\", \"web_url\": \"https://gitlab.invalid/acme/shop/-/pipelines/3\"}}"
}

if [ -e failure ]; then exec cat failure; fi
project=projects/acme%2Fshop
case $request in
    *$project/merge_requests\?*) if [ -e branch ]; then answer "[$(merge_request)]"; else answer '[]'; fi ;;
    *$project/merge_requests/1/reviewers*) page_of reviewers ;;
    *$project/merge_requests/1/discussions*) page_of discussions ;;
    *$project/merge_requests/1) answer "$(merge_request)" ;;
    *$project/members/all/1) answer '{"access_level": 30}' ;;
    *$project/members/all/2) answer '{"access_level": 20}' ;;
    *projects/7/pipelines/3/jobs*) page_of jobs ;;
    *projects/7/jobs/*/trace) printf '200 OK\nContent-Type: text/plain\n\n' && cat log ;;
    *) printf '404 Not Found\nContent-Type: application/json\n\n{"message": "404 Not found"}' ;;
esac

#!/usr/bin/env bash
# Answers one request as GitHub's API would, from the files in $S/forge and the refs in $S/origin.git.
# The request is the argument. The answer is a status, some headers, an empty line and a body.
set -euo pipefail
cd "$S/forge"
request=$1
echo "${request//$'\n'/ }" >> requests

file_or() { if [ -e "$1" ]; then cat "$1"; else echo "$2"; fi; }
answer() { printf '200 OK\nContent-Type: application/json\n\n{"data": {"repository": {"answer": %s}}}' "$1"; }
# A list in NAME has a second page if there is a file NAME-2.
page_of() {
    local more=false name=$1
    if [[ $request == *page-two* ]]; then name=$1-2; elif [ -e "$1-2" ]; then more=true; fi
    echo "{\"pageInfo\": {\"hasNextPage\": $more, \"endCursor\": \"page-two\"}, \"nodes\": [$(file_or "$name" '')]}"
}

if [ -e slow ]; then sleep 20; fi
if [ -e failure ]; then exec cat failure; fi
state=$(file_or state OPEN)
from_fork=$(file_or from-fork false)
reviews="\"latestOpinionatedReviews\": {\"nodes\": [$(file_or reviews '')]}"
case $request in
    *actions/jobs/*/logs*)
        printf '200 OK\nContent-Type: text/plain\n\n'
        cat log ;;
    *pullRequests*)
        if [ -e branch ] && [[ $request == *"$(cat branch)"* ]]; then
            answer "{\"nodes\": [{\"number\": 1, \"state\": \"$state\", \"isCrossRepository\": $from_fork}]}"
        else
            answer '{"nodes": []}'
        fi ;;
    *number=1\ * | *number=1 | *'"number":1,'* | *'"number":1}'*)
        if [[ $request == *reviewThreads* ]]; then
            answer "{\"comments\": {\"totalCount\": $(file_or conversation 0)}, $reviews, \"reviewThreads\": $(page_of threads)}"
            exit
        fi
        head=$(git -C "$S/origin.git" rev-parse refs/pull/1/head)
        answer "{\"number\": 1, \"url\": \"https://github.invalid/acme/shop/pull/1\", \"state\": \"$state\",
            \"headRefOid\": \"$head\", \"headRefName\": \"$(cat branch)\", \"baseRefName\": \"main\",
            \"isCrossRepository\": $from_fork, \"mergeable\": \"$(file_or mergeable MERGEABLE)\",
            \"updatedAt\": \"2027-01-01T00:00:00Z\", \"mergeCommit\": $(file_or merge null),
            \"reviews\": {\"totalCount\": $(file_or threads '' | wc -l)}, $reviews,
            \"commits\": {\"nodes\": [{\"commit\": {\"statusCheckRollup\": {\"contexts\": $(page_of "checks-$head")}}}]}}" ;;
    *)
        printf '200 OK\nContent-Type: application/json\n\n%s' \
            '{"data": {"repository": {"answer": null}}, "errors": [{"type": "NOT_FOUND", "message": "Could not resolve"}]}' ;;
esac

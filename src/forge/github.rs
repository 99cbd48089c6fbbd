//! Asks GitHub. Its GraphQL API tells all about a pull request in one request, and is the only one that
//! knows which comments are resolved.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::api::Api;
use super::{Candidate, Comment, Comments, Forge};
use crate::error::Result;
use crate::git::Oid;
use crate::limits::FORGE_PAGES;
use crate::names::Branch;
use crate::store::{
    Check, CheckState, PullRequestInfo, PullRequestState, ReviewState, ReviewVerdict,
};

const FROM_BRANCH: &str = "query($owner: String!, $name: String!, $branch: String!) {
  repository(owner: $owner, name: $name) {
    answer: pullRequests(headRefName: $branch, first: 30, orderBy: {field: CREATED_AT, direction: DESC}) {
      nodes { number state isCrossRepository }
    }
  }
}";

const PULL_REQUEST: &str =
    "query($owner: String!, $name: String!, $number: Int!, $cursor: String) {
  repository(owner: $owner, name: $name) {
    answer: pullRequest(number: $number) {
      number url state headRefOid headRefName baseRefName isCrossRepository mergeable updatedAt
      mergeCommit { oid }
      reviews { totalCount }
      latestOpinionatedReviews(first: 100, writersOnly: true) { nodes { state author { __typename login } } }
      commits(last: 1) { nodes { commit { statusCheckRollup { contexts(first: 100, after: $cursor) {
        pageInfo { hasNextPage endCursor }
        nodes {
          __typename
          ... on CheckRun {
            databaseId name conclusion detailsUrl title summary
            checkSuite { app { slug } workflowRun { workflow { name } } }
          }
          ... on StatusContext { id context state targetUrl description }
        }
      } } } } }
    }
  }
}";

const COMMENTS: &str = "query($owner: String!, $name: String!, $number: Int!, $cursor: String) {
  repository(owner: $owner, name: $name) {
    answer: pullRequest(number: $number) {
      comments { totalCount }
      latestOpinionatedReviews(first: 100) {
        nodes { id state body authorCanPushToRepository author { __typename login } }
      }
      reviewThreads(first: 50, after: $cursor) {
        pageInfo { hasNextPage endCursor }
        nodes {
          isResolved path line originalLine
          comments(last: 100) {
            nodes { id state body author { __typename login } pullRequestReview { authorCanPushToRepository } }
          }
        }
      }
    }
  }
}";

pub struct GitHub {
    api: Api,
    owner: String,
    name: String,
}

/// One page of a list.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<T> {
    nodes: Vec<T>,
    page_info: Option<PageInfo>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Count {
    total_count: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    number: u64,
    state: String,
    is_cross_repository: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ApiPullRequest {
    number: u64,
    url: String,
    state: String,
    head_ref_oid: Oid,
    head_ref_name: String,
    base_ref_name: String,
    is_cross_repository: bool,
    mergeable: String,
    updated_at: String,
    merge_commit: Option<MergeCommit>,
    reviews: Count,
    latest_opinionated_reviews: Page<Review>,
    commits: Page<LastCommit>,
}

#[derive(Deserialize)]
struct MergeCommit {
    oid: Oid,
}

#[derive(Deserialize)]
struct LastCommit {
    commit: Commit,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Commit {
    status_check_rollup: Option<Rollup>,
}

#[derive(Deserialize)]
struct Rollup {
    contexts: Page<Context>,
}

/// GitHub has two kinds of checks: those of apps such as Actions, and the older statuses.
#[derive(Deserialize)]
#[serde(tag = "__typename", rename_all_fields = "camelCase")]
enum Context {
    CheckRun {
        database_id: u64,
        name: String,
        conclusion: Option<String>,
        details_url: Option<String>,
        title: Option<String>,
        summary: Option<String>,
        check_suite: Value,
    },
    StatusContext {
        id: String,
        context: String,
        state: String,
        target_url: Option<String>,
        description: Option<String>,
    },
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Review {
    id: String,
    state: String,
    body: String,
    author_can_push_to_repository: bool,
    author: Option<Author>,
}

#[derive(Deserialize)]
struct Author {
    #[serde(rename = "__typename")]
    kind: String,
    login: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Discussion {
    comments: Count,
    latest_opinionated_reviews: Page<Review>,
    review_threads: Page<Thread>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Thread {
    is_resolved: bool,
    path: String,
    line: Option<u64>,
    original_line: Option<u64>,
    comments: Page<ThreadComment>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ThreadComment {
    id: String,
    state: String,
    body: String,
    author: Option<Author>,
    pull_request_review: Option<Review>,
}

impl GitHub {
    pub fn new(api: Api, path: &str) -> GitHub {
        let (owner, name) = path.split_once('/').unwrap_or_default();
        GitHub {
            api,
            owner: owner.to_owned(),
            name: name.to_owned(),
        }
    }

    /// Runs a query, and returns the field that it calls `answer`, unless there is no such thing.
    fn query<T: DeserializeOwned>(&self, query: &str, variables: &[&str]) -> Result<Option<T>> {
        let fields = [
            format!("query={query}"),
            format!("owner={}", self.owner),
            format!("name={}", self.name),
        ];
        let mut arguments = vec!["graphql"];
        for field in &fields {
            arguments.extend(["--raw-field", field]);
        }
        arguments.extend(variables);
        let mut reply: Value = self.api.decode(&self.api.request(&arguments)?)?;
        let (error, repository) = (&reply["errors"][0], &reply["data"]["repository"]);
        if let Some(message) = error["message"].as_str()
            && (error["type"] != "NOT_FOUND" || repository.is_null())
        {
            return Err(self.api.failure(message));
        }
        let answer = reply
            .pointer_mut("/data/repository/answer")
            .map(Value::take);
        serde_json::from_value(answer.unwrap_or_default())
            .map_err(|cause| self.api.unreadable(&cause))
    }

    /// Runs a query about one pull request once for each page of the list that it has.
    fn query_pages<T: DeserializeOwned>(
        &self,
        query: &str,
        number: u64,
        next_cursor: impl Fn(&T) -> Option<String>,
    ) -> Result<Vec<T>> {
        let number = format!("number={number}");
        let mut cursor: Option<String> = None;
        let mut pages = Vec::new();
        while pages.len() < FORGE_PAGES {
            let mut variables = vec!["--field", &number];
            if let Some(cursor) = &cursor {
                variables.extend(["--raw-field", cursor]);
            }
            let page = self.query::<T>(query, &variables)?;
            cursor = page
                .as_ref()
                .and_then(&next_cursor)
                .map(|cursor| format!("cursor={cursor}"));
            pages.extend(page);
            if cursor.is_none() {
                return Ok(pages);
            }
        }
        Err(self.api.too_many_pages())
    }

    /// Returns each check once. Of a job that has run several times, the last run counts.
    fn checks_in(&self, pages: &[ApiPullRequest]) -> Vec<Check> {
        let mut contexts: Vec<&Context> = Vec::new();
        for page in pages.iter().filter_map(ApiPullRequest::contexts) {
            contexts.extend(&page.nodes);
        }
        contexts.sort_by_key(|context| match context {
            Context::CheckRun { database_id, .. } => *database_id,
            Context::StatusContext { .. } => 0,
        });
        let mut checks: Vec<Check> = Vec::new();
        for check in contexts.into_iter().map(|context| self.check_of(context)) {
            checks.retain(|earlier| earlier.name != check.name);
            checks.push(check);
        }
        checks
    }

    fn check_of(&self, context: &Context) -> Check {
        match context {
            Context::CheckRun {
                database_id,
                name,
                conclusion,
                details_url,
                title,
                summary,
                check_suite,
            } => {
                let GitHub {
                    owner,
                    name: repository,
                    ..
                } = self;
                // A job of Actions has the id of its check.
                let is_job = check_suite["app"]["slug"] == "github-actions";
                Check {
                    id: database_id.to_string(),
                    name: match check_suite["workflowRun"]["workflow"]["name"].as_str() {
                        Some(workflow) => format!("{workflow} / {name}"),
                        None => name.clone(),
                    },
                    state: check_state(conclusion.as_deref().unwrap_or("PENDING")),
                    url: details_url.clone(),
                    summary: summary.clone().or(title.clone()),
                    log_endpoint: is_job.then(|| {
                        format!("repos/{owner}/{repository}/actions/jobs/{database_id}/logs")
                    }),
                }
            }
            Context::StatusContext {
                id,
                context,
                state,
                target_url,
                description,
            } => Check {
                id: id.clone(),
                name: context.clone(),
                state: check_state(state),
                url: target_url.clone(),
                summary: description.clone(),
                log_endpoint: None,
            },
        }
    }
}

impl Forge for GitHub {
    fn pull_requests_from(&self, branch: &Branch) -> Result<Vec<Candidate>> {
        let variables = ["--raw-field", &format!("branch={branch}")];
        let page: Option<Page<Listed>> = self.query(FROM_BRANCH, &variables)?;
        let candidate = |listed: Listed| Candidate {
            number: listed.number,
            is_open: listed.state == "OPEN",
            is_from_fork: listed.is_cross_repository,
        };
        Ok(page
            .into_iter()
            .flat_map(|page| page.nodes)
            .map(candidate)
            .collect())
    }

    fn pull_request(&self, number: u64) -> Result<Option<PullRequestInfo>> {
        let next_cursor = |page: &ApiPullRequest| page.contexts()?.next_cursor();
        let pages = self.query_pages(PULL_REQUEST, number, next_cursor)?;
        let Some(pull) = pages.first() else {
            return Ok(None);
        };
        let mut info = PullRequestInfo {
            number: pull.number,
            url: pull.url.clone(),
            state: match pull.state.as_str() {
                "OPEN" => PullRequestState::Open,
                "MERGED" => PullRequestState::Merged,
                _ => PullRequestState::Closed,
            },
            head: pull.head_ref_oid,
            head_branch: Branch::new(&pull.head_ref_name),
            is_from_fork: pull.is_cross_repository,
            base_branch: Branch::new(&pull.base_ref_name),
            merge_commit: pull.merge_commit.as_ref().map(|commit| commit.oid),
            can_merge: match pull.mergeable.as_str() {
                "MERGEABLE" => Some(true),
                "CONFLICTING" => Some(false),
                _ => None,
            },
            checks: Vec::new(),
            reviews: Vec::new(),
            revision: format!("{} {}", pull.updated_at, pull.reviews.total_count),
        };
        if info.state == PullRequestState::Open {
            info.checks = self.checks_in(&pages);
            let reviews = pull.latest_opinionated_reviews.nodes.iter();
            info.reviews = reviews.filter_map(Review::verdict).collect();
        }
        Ok(Some(info))
    }

    fn comments(&self, pull_request: &PullRequestInfo) -> Result<Comments> {
        let next_cursor = |page: &Discussion| page.review_threads.next_cursor();
        let pages = self.query_pages(COMMENTS, pull_request.number, next_cursor)?;
        let in_conversation = pages.first().map_or(0, |page| page.comments.total_count);
        let mut comments = Vec::new();
        for review in pages
            .iter()
            .take(1)
            .flat_map(|page| &page.latest_opinionated_reviews.nodes)
        {
            if review.state == "CHANGES_REQUESTED" {
                let (author, may_write) =
                    (login(&review.author), review.author_can_push_to_repository);
                comments.push(Comment::of_request(
                    review.id.clone(),
                    author,
                    may_write,
                    &review.body,
                ));
            }
        }
        for thread in pages.into_iter().flat_map(|page| page.review_threads.nodes) {
            for comment in thread.comments.nodes {
                // The user's own drafts are listed too.
                if !thread.is_resolved && comment.state != "PENDING" {
                    comments.push(Comment {
                        id: comment.id,
                        author: login(&comment.author),
                        author_may_write: comment
                            .pull_request_review
                            .is_some_and(|review| review.author_can_push_to_repository),
                        path: Some(thread.path.clone()),
                        line: thread.line.or(thread.original_line),
                        body: comment.body,
                    });
                }
            }
        }
        Ok(Comments {
            open: comments,
            in_conversation,
        })
    }

    fn log_of(&self, check: &Check) -> Result<Option<String>> {
        let Some(endpoint) = &check.log_endpoint else {
            return Ok(None);
        };
        // A newer gh needs this flag for a log with colours, and an older one does not know it.
        let response = match self.api.request(&[endpoint, "--allow-escape-sequences"]) {
            Ok(response) => response,
            Err(_) => self.api.request(&[endpoint])?,
        };
        Ok(self.api.log(response)?.map(|log| up_to_last_error(&log)))
    }
}

impl ApiPullRequest {
    fn contexts(&self) -> Option<&Page<Context>> {
        let commit = &self.commits.nodes.first()?.commit;
        Some(&commit.status_check_rollup.as_ref()?.contexts)
    }
}

impl<T> Page<T> {
    fn next_cursor(&self) -> Option<String> {
        let info = self.page_info.as_ref().filter(|info| info.has_next_page)?;
        info.end_cursor.clone()
    }
}

impl Review {
    fn verdict(&self) -> Option<ReviewVerdict> {
        let state = match self.state.as_str() {
            "APPROVED" => ReviewState::Approved,
            "CHANGES_REQUESTED" => ReviewState::ChangesRequested,
            _ => return None,
        };
        let author = login(&self.author);
        Some(ReviewVerdict { author, state })
    }
}

/// An app is named as on the web, so that a person who takes its plain name does not pass for it.
fn login(author: &Option<Author>) -> String {
    match author {
        Some(author) if author.kind == "Bot" => format!("{}[bot]", author.login),
        Some(author) => author.login.clone(),
        None => "ghost".into(),
    }
}

fn check_state(word: &str) -> CheckState {
    match word {
        "SUCCESS" => CheckState::Passed,
        "FAILURE" | "ERROR" | "TIMED_OUT" | "STARTUP_FAILURE" => CheckState::Failed,
        "PENDING" | "EXPECTED" | "ACTION_REQUIRED" => CheckState::Pending,
        _ => CheckState::Skipped,
    }
}

/// A job's log ends with the clean-up of its steps, which says nothing about the failure.
fn up_to_last_error(log: &str) -> String {
    let mut lines: Vec<&str> = log.lines().collect();
    if let Some(last) = lines.iter().rposition(|line| line.contains("##[error]")) {
        lines.truncate(last + 1);
    }
    lines.join("\n")
}

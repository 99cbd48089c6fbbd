//! Asks GitLab, through its REST API. A pull request is a merge request there, and a check is a job.

use std::collections::HashMap;

use serde::Deserialize;

use super::api::{Api, encode};
use super::{Candidate, Comment, Comments, Forge};
use crate::error::Result;
use crate::git::Oid;
use crate::names::Branch;
use crate::store::{
    Check, CheckState, PullRequestInfo, PullRequestState, ReviewState, ReviewVerdict,
};

/// The lowest level of access with which a member may push.
const DEVELOPER: u32 = 30;

pub struct GitLab {
    api: Api,
    /// The start of each endpoint.
    project: String,
}

#[derive(Deserialize)]
struct MergeRequest {
    iid: u64,
    web_url: String,
    state: String,
    /// GitLab fills this in a moment after the merge request is made.
    sha: Option<Oid>,
    source_branch: String,
    target_branch: String,
    source_project_id: Option<u64>,
    target_project_id: u64,
    merge_commit_sha: Option<Oid>,
    squash_commit_sha: Option<Oid>,
    #[serde(default)]
    has_conflicts: bool,
    #[serde(default)]
    detailed_merge_status: String,
    updated_at: String,
    user_notes_count: u64,
    head_pipeline: Option<Pipeline>,
}

#[derive(Deserialize)]
struct Pipeline {
    id: u64,
    project_id: u64,
    sha: Oid,
    #[serde(rename = "ref")]
    reference: String,
    status: String,
    web_url: String,
}

#[derive(Deserialize)]
struct Commit {
    parent_ids: Vec<Oid>,
}

#[derive(Deserialize)]
struct Job {
    id: u64,
    name: String,
    status: String,
    allow_failure: bool,
    web_url: String,
    failure_reason: Option<String>,
}

#[derive(Deserialize)]
struct Reviewer {
    user: User,
    state: String,
}

#[derive(Deserialize)]
struct User {
    id: u64,
    username: String,
}

#[derive(Deserialize)]
struct Discussion {
    notes: Vec<Note>,
}

#[derive(Deserialize)]
struct Note {
    id: u64,
    /// A comment that is no part of a thread has no type.
    #[serde(rename = "type")]
    kind: Option<String>,
    body: String,
    author: User,
    system: bool,
    resolvable: bool,
    resolved: Option<bool>,
    position: Option<Position>,
}

#[derive(Default, Deserialize)]
struct Position {
    new_path: Option<String>,
    new_line: Option<u64>,
    old_line: Option<u64>,
}

#[derive(Deserialize)]
struct Member {
    access_level: u32,
}

impl GitLab {
    pub fn new(api: Api, path: &str) -> GitLab {
        let project = format!("projects/{}", encode(path));
        GitLab { api, project }
    }

    fn merge_request(&self, number: u64) -> String {
        format!("{}/merge_requests/{number}", self.project)
    }

    fn reviewers(&self, number: u64) -> Result<Vec<Reviewer>> {
        self.api
            .list(&format!("{}/reviewers", self.merge_request(number)))
    }

    fn checks_of(&self, pipeline: &Pipeline) -> Result<Vec<Check>> {
        let project = format!("projects/{}", pipeline.project_id);
        let jobs: Vec<Job> = self
            .api
            .list(&format!("{project}/pipelines/{}/jobs", pipeline.id))?;
        let mut checks = Vec::new();
        for job in jobs {
            checks.push(Check {
                id: job.id.to_string(),
                name: job.name,
                state: match check_state(&job.status) {
                    CheckState::Failed if job.allow_failure => CheckState::Skipped,
                    state => state,
                },
                url: Some(job.web_url),
                summary: job.failure_reason,
                log_endpoint: Some(format!("{project}/jobs/{}/trace", job.id)),
            });
        }
        // A pipeline may fail or wait without a job of its own, as through a pipeline that it starts.
        let state = match pipeline.status.as_str() {
            "manual" => CheckState::Pending,
            status => check_state(status),
        };
        let is_unfinished = matches!(state, CheckState::Failed | CheckState::Pending);
        let is_explained = checks.iter().any(|check| check.state == state);
        if checks.is_empty() || is_unfinished && !is_explained {
            checks.push(Check {
                id: format!("pipeline-{}", pipeline.id),
                name: "pipeline".into(),
                state,
                url: Some(pipeline.web_url.clone()),
                summary: None,
                log_endpoint: None,
            });
        }
        Ok(checks)
    }

    /// Tells whether a pipeline has run on this commit or on a merge of it, and not for an earlier push.
    fn is_for(&self, pipeline: &Pipeline, head: Oid) -> Result<bool> {
        if pipeline.sha == head || !pipeline.reference.starts_with("refs/merge-requests/") {
            return Ok(pipeline.sha == head);
        }
        let endpoint = format!("{}/repository/commits/{}", self.project, pipeline.sha);
        let merge: Option<Commit> = self.api.find(&endpoint)?;
        Ok(merge.is_some_and(|merge| merge.parent_ids.contains(&head)))
    }

    /// `known` has the answers so far, by the user's id.
    fn may_write(&self, user: &User, known: &mut HashMap<u64, bool>) -> Result<bool> {
        if let Some(&answer) = known.get(&user.id) {
            return Ok(answer);
        }
        let member: Option<Member> = self
            .api
            .find(&format!("{}/members/all/{}", self.project, user.id))?;
        let answer = member.is_some_and(|member| member.access_level >= DEVELOPER);
        known.insert(user.id, answer);
        Ok(answer)
    }
}

impl Forge for GitLab {
    fn pull_requests_from(&self, branch: &Branch) -> Result<Vec<Candidate>> {
        let query = format!(
            "source_branch={}&order_by=created_at&sort=desc",
            encode(branch.as_str())
        );
        let requests: Vec<MergeRequest> = self
            .api
            .get(&format!("{}/merge_requests?{query}", self.project))?;
        let candidate = |request: MergeRequest| Candidate {
            number: request.iid,
            is_open: request.state() == PullRequestState::Open,
            is_from_fork: request.is_from_fork(),
        };
        Ok(requests.into_iter().map(candidate).collect())
    }

    fn pull_request(&self, number: u64) -> Result<Option<PullRequestInfo>> {
        let Some(request) = self.api.find::<MergeRequest>(&self.merge_request(number))? else {
            return Ok(None);
        };
        let Some(head) = request.sha else {
            return Ok(None);
        };
        let state = request.state();
        let is_unchecked = matches!(
            request.detailed_merge_status.as_str(),
            "checking" | "unchecked" | "preparing"
        );
        let mut info = PullRequestInfo {
            number: request.iid,
            url: request.web_url.clone(),
            state,
            head,
            head_branch: Branch::new(&request.source_branch),
            is_from_fork: request.is_from_fork(),
            base_branch: Branch::new(&request.target_branch),
            // A fast-forward makes no commit.
            merge_commit: (state == PullRequestState::Merged).then(|| {
                request
                    .merge_commit_sha
                    .or(request.squash_commit_sha)
                    .unwrap_or(head)
            }),
            can_merge: (!is_unchecked).then_some(!request.has_conflicts),
            checks: Vec::new(),
            reviews: Vec::new(),
            revision: format!("{} {}", request.updated_at, request.user_notes_count),
        };
        if state != PullRequestState::Open {
            return Ok(Some(info));
        }
        if let Some(pipeline) = &request.head_pipeline
            && self.is_for(pipeline, head)?
        {
            info.checks = self.checks_of(pipeline)?;
        }
        for reviewer in self.reviewers(number)? {
            let state = match reviewer.state.as_str() {
                "approved" => ReviewState::Approved,
                "requested_changes" => ReviewState::ChangesRequested,
                _ => continue,
            };
            let author = reviewer.user.username;
            info.reviews.push(ReviewVerdict { author, state });
        }
        Ok(Some(info))
    }

    fn comments(&self, pull_request: &PullRequestInfo) -> Result<Comments> {
        let number = pull_request.number;
        let mut writers = HashMap::new();
        let mut comments = Vec::new();
        for Reviewer { user, state } in self.reviewers(number)? {
            if state == "requested_changes" {
                let may_write = self.may_write(&user, &mut writers)?;
                let id = format!("request-{}", user.id);
                comments.push(Comment::of_request(id, user.username, may_write, ""));
            }
        }
        let requesters: Vec<String> = comments
            .iter()
            .map(|request| request.author.clone())
            .collect();
        let discussions: Vec<Discussion> = self
            .api
            .list(&format!("{}/discussions", self.merge_request(number)))?;
        let mut in_conversation = 0;
        for note in discussions
            .into_iter()
            .flat_map(|discussion| discussion.notes)
        {
            // The text of a request for changes is a plain comment.
            let is_review = note.resolvable && note.kind.is_some()
                || requesters.contains(&note.author.username);
            if note.system || note.resolved == Some(true) {
                continue;
            }
            if is_review {
                let position = note.position.unwrap_or_default();
                comments.push(Comment {
                    id: note.id.to_string(),
                    author_may_write: self.may_write(&note.author, &mut writers)?,
                    author: note.author.username,
                    path: position.new_path,
                    line: position.new_line.or(position.old_line),
                    body: note.body,
                });
            } else {
                in_conversation += 1;
            }
        }
        Ok(Comments {
            open: comments,
            in_conversation,
        })
    }

    fn log_of(&self, check: &Check) -> Result<Option<String>> {
        match &check.log_endpoint {
            Some(endpoint) => self.api.log(self.api.request(&[endpoint])?),
            None => Ok(None),
        }
    }

    fn head_ref(&self, number: u64) -> String {
        format!("refs/merge-requests/{number}/head")
    }
}

impl MergeRequest {
    /// A merge request is locked for the moment in which it is being merged.
    fn state(&self) -> PullRequestState {
        match self.state.as_str() {
            "opened" | "locked" => PullRequestState::Open,
            "merged" => PullRequestState::Merged,
            _ => PullRequestState::Closed,
        }
    }

    fn is_from_fork(&self) -> bool {
        self.source_project_id != Some(self.target_project_id)
    }
}

fn check_state(status: &str) -> CheckState {
    match status {
        "success" => CheckState::Passed,
        "failed" => CheckState::Failed,
        "canceled" | "canceling" | "skipped" | "manual" => CheckState::Skipped,
        _ => CheckState::Pending,
    }
}

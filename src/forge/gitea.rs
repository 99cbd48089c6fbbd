//! Asks Gitea or Forgejo, through their REST API.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

use super::api::{Api, PAGE_SIZE, encode};
use super::{Candidate, Comment, Comments, Forge};
use crate::error::Result;
use crate::git::Oid;
use crate::names::Branch;
use crate::store::{
    Check, CheckState, PullRequestInfo, PullRequestState, ReviewState, ReviewVerdict,
};

pub struct Gitea {
    api: Api,
    owner: String,
    /// The start of each endpoint.
    repository: String,
}

#[derive(Deserialize)]
struct ApiPullRequest {
    number: u64,
    html_url: String,
    state: String,
    merged: bool,
    /// This is false for a draft too, and while Gitea is working it out. So only true is an answer.
    mergeable: bool,
    merge_commit_sha: Option<Oid>,
    head: Side,
    base: Side,
    updated_at: String,
}

#[derive(Deserialize)]
struct Side {
    /// The branch's name, even once the branch is deleted.
    label: String,
    sha: String,
    repo_id: i64,
}

#[derive(Deserialize)]
struct Reference {
    #[serde(rename = "ref")]
    name: String,
    object: Object,
}

#[derive(Deserialize)]
struct Object {
    sha: Oid,
}

#[derive(Deserialize)]
struct CombinedStatus {
    statuses: Option<Vec<Status>>,
}

#[derive(Deserialize)]
struct Status {
    id: u64,
    context: String,
    status: String,
    description: String,
    target_url: String,
}

#[derive(Deserialize)]
struct Jobs {
    jobs: Vec<Job>,
    total_count: usize,
}

#[derive(Deserialize)]
struct Job {
    id: u64,
    html_url: String,
}

#[derive(Deserialize)]
struct Review {
    id: u64,
    /// A request for a team's review has no user.
    user: Option<User>,
    state: String,
    body: String,
    dismissed: bool,
    /// Whether it counts towards the approvals that a merge needs.
    official: bool,
    comments_count: u64,
}

#[derive(Deserialize)]
struct User {
    login: String,
}

#[derive(Deserialize)]
struct ReviewComment {
    id: u64,
    user: Option<User>,
    body: String,
    path: String,
    /// The line in the new file, or 0 for a comment on the old one.
    position: u64,
    original_position: u64,
    /// Only the first comment of a thread says who has resolved it.
    resolver: Option<User>,
}

impl Gitea {
    pub fn new(api: Api, path: &str) -> Gitea {
        // A Gitea may be served from a folder of its host.
        let mut parts = path.rsplit('/').map(encode);
        let (name, owner) = (
            parts.next().unwrap_or_default(),
            parts.next().unwrap_or_default(),
        );
        let repository = format!("repos/{owner}/{name}");
        Gitea {
            api,
            owner,
            repository,
        }
    }

    /// Gitea gives the tip of the branch as the head even after the end, so its ref is asked for then.
    fn head_of(&self, pull: &ApiPullRequest) -> Result<Option<Oid>> {
        if pull.state == "open" {
            return Ok(pull.head.sha.parse().ok());
        }
        let name = self.head_ref(pull.number);
        let endpoint = format!("{}/git/{name}", self.repository);
        let references: Vec<Reference> = self.api.find(&endpoint)?.unwrap_or_default();
        let reference = references
            .into_iter()
            .find(|reference| reference.name == name);
        Ok(reference.map(|reference| reference.object.sha))
    }

    fn checks_of(&self, head: Oid) -> Result<Vec<Check>> {
        let endpoint = format!("{}/commits/{head}/status", self.repository);
        let statuses = self.api.pages(&endpoint, |page: CombinedStatus| {
            page.statuses.unwrap_or_default()
        })?;
        let check = |status: Status| Check {
            id: status.id.to_string(),
            name: status.context,
            state: match status.status.as_str() {
                "success" => CheckState::Passed,
                "failure" | "error" => CheckState::Failed,
                "pending" => CheckState::Pending,
                _ => CheckState::Skipped,
            },
            url: Some(status.target_url).filter(|url| !url.is_empty()),
            summary: Some(status.description),
            log_endpoint: None,
        };
        Ok(statuses.into_iter().map(check).collect())
    }

    /// Lists the reviews, the oldest first, without the user's own draft.
    fn reviews(&self, number: u64) -> Result<Vec<Review>> {
        let mut reviews: Vec<Review> = self
            .api
            .list(&format!("{}/pulls/{number}/reviews", self.repository))?;
        reviews.retain(|review| review.state != "PENDING");
        reviews.sort_by_key(|review| review.id);
        Ok(reviews)
    }

    fn unresolved(&self, number: u64, reviews: &[Review]) -> Result<Vec<ReviewComment>> {
        let mut comments: Vec<ReviewComment> = Vec::new();
        for review in reviews.iter().filter(|review| review.comments_count > 0) {
            let endpoint = format!(
                "{}/pulls/{number}/reviews/{}/comments",
                self.repository, review.id
            );
            comments.extend(self.api.get::<Vec<ReviewComment>>(&endpoint)?);
        }
        comments.sort_by_key(|comment| comment.id);
        let mut is_resolved = HashMap::new();
        comments.retain(|comment| {
            let thread = (
                comment.path.clone(),
                comment.position,
                comment.original_position,
            );
            !*is_resolved
                .entry(thread)
                .or_insert(comment.resolver.is_some())
        });
        Ok(comments)
    }

    /// Gitea lists the oldest jobs first, so this reads the last two pages. Forgejo has no such list.
    fn latest_failed_jobs(&self) -> Result<Vec<Job>> {
        let list = format!(
            "{}/actions/jobs?status=failure&limit={PAGE_SIZE}",
            self.repository
        );
        let Ok(Jobs {
            mut jobs,
            total_count,
        }) = self.api.decode(&self.api.request(&[&list])?)
        else {
            return Ok(Vec::new());
        };
        let last_page = total_count.div_ceil(PAGE_SIZE);
        for page in last_page.saturating_sub(1).max(2)..=last_page {
            jobs.extend(self.api.get::<Jobs>(&format!("{list}&page={page}"))?.jobs);
        }
        Ok(jobs)
    }

    fn may_write(&self, login: &str, reviews: &[Review]) -> Result<bool> {
        let endpoint = format!(
            "{}/collaborators/{}/permission",
            self.repository,
            encode(login)
        );
        let response = self.api.request(&[&endpoint])?;
        match response.status {
            404 => return Ok(false),
            403 => {}
            _ => {
                let answer: Value = self.api.decode(&response)?;
                return Ok(matches!(
                    answer["permission"].as_str(),
                    Some("write" | "admin" | "owner")
                ));
            }
        }
        // Only admins may ask that. Writers can be assigned, but so can an organisation's readers.
        if self
            .api
            .find::<Value>(&format!("orgs/{}", self.owner))?
            .is_some()
        {
            let is_proof = |review: &Review| review.official && review.verdict().is_some();
            return Ok(reviews
                .iter()
                .any(|review| is_proof(review) && name_of(&review.user) == login));
        }
        let assignees: Vec<User> = self.api.get(&format!("{}/assignees", self.repository))?;
        Ok(assignees.iter().any(|user| user.login == login))
    }
}

impl Forge for Gitea {
    /// Gitea cannot search by branch, so this goes through the open ones and the latest that have ended.
    fn pull_requests_from(&self, branch: &Branch) -> Result<Vec<Candidate>> {
        let list = format!("{}/pulls", self.repository);
        let mut pulls: Vec<ApiPullRequest> = self.api.list(&format!("{list}?state=open"))?;
        if pulls.iter().all(|pull| pull.head.label != branch.as_str()) {
            pulls = self.api.get(&format!(
                "{list}?state=closed&sort=recentupdate&limit={PAGE_SIZE}"
            ))?;
        }
        pulls.retain(|pull| pull.head.label == branch.as_str());
        pulls.sort_by_key(|pull| std::cmp::Reverse(pull.number));
        let candidate = |pull: ApiPullRequest| Candidate {
            number: pull.number,
            is_open: pull.state == "open",
            is_from_fork: pull.head.repo_id != pull.base.repo_id,
        };
        Ok(pulls.into_iter().map(candidate).collect())
    }

    fn pull_request(&self, number: u64) -> Result<Option<PullRequestInfo>> {
        let Some(pull) = self
            .api
            .find::<ApiPullRequest>(&format!("{}/pulls/{number}", self.repository))?
        else {
            return Ok(None);
        };
        let Some(head) = self.head_of(&pull)? else {
            return Ok(None);
        };
        let (mut state, mut checks, mut reviews) =
            (PullRequestState::Closed, Vec::new(), Vec::new());
        if pull.merged {
            state = PullRequestState::Merged;
        } else if pull.state == "open" {
            (state, checks, reviews) = (
                PullRequestState::Open,
                self.checks_of(head)?,
                self.reviews(number)?,
            );
        }
        let comments: u64 = reviews.iter().map(|review| 1 + review.comments_count).sum();
        Ok(Some(PullRequestInfo {
            number: pull.number,
            url: pull.html_url,
            state,
            head,
            head_branch: Branch::new(&pull.head.label),
            is_from_fork: pull.head.repo_id != pull.base.repo_id,
            base_branch: Branch::new(&pull.base.label),
            merge_commit: pull.merge_commit_sha,
            can_merge: pull.mergeable.then_some(true),
            checks,
            reviews: latest_verdicts(&reviews)
                .filter(|review| review.official)
                .filter_map(Review::verdict)
                .collect(),
            revision: format!("{} {comments} {}", pull.updated_at, pull.base.sha),
        }))
    }

    fn comments(&self, pull_request: &PullRequestInfo) -> Result<Comments> {
        let reviews = self.reviews(pull_request.number)?;
        let mut comments = Vec::new();
        for review in latest_verdicts(&reviews).filter(|review| review.state == "REQUEST_CHANGES") {
            let id = format!("review-{}", review.id);
            comments.push(Comment::of_request(
                id,
                name_of(&review.user),
                false,
                &review.body,
            ));
        }
        for comment in self.unresolved(pull_request.number, &reviews)? {
            comments.push(Comment {
                id: comment.id.to_string(),
                author: name_of(&comment.user),
                author_may_write: false,
                path: Some(comment.path),
                line: Some(comment.position.max(comment.original_position)),
                body: comment.body,
            });
        }
        let mut writers = HashMap::new();
        for comment in &mut comments {
            if !writers.contains_key(&comment.author) {
                writers.insert(
                    comment.author.clone(),
                    self.may_write(&comment.author, &reviews)?,
                );
            }
            comment.author_may_write = writers[&comment.author];
        }
        let conversation: Vec<Value> = self.api.get(&format!(
            "{}/issues/{}/comments",
            self.repository, pull_request.number
        ))?;
        let in_conversation = conversation.len();
        Ok(Comments {
            open: comments,
            in_conversation,
        })
    }

    /// Only a job of Gitea's own Actions has a log here. Its status links to the job's page.
    fn log_of(&self, check: &Check) -> Result<Option<String>> {
        let Some(page) = check
            .url
            .as_ref()
            .filter(|url| url.contains("/actions/runs/"))
        else {
            return Ok(None);
        };
        let jobs = self.latest_failed_jobs()?;
        let Some(job) = jobs.iter().find(|job| job.html_url.ends_with(page)) else {
            return Ok(None);
        };
        let endpoint = format!("{}/actions/jobs/{}/logs", self.repository, job.id);
        self.api.log(self.api.request(&[&endpoint])?)
    }
}

impl Review {
    fn verdict(&self) -> Option<ReviewVerdict> {
        let state = match self.state.as_str() {
            "APPROVED" => ReviewState::Approved,
            "REQUEST_CHANGES" => ReviewState::ChangesRequested,
            _ => return None,
        };
        let author = name_of(&self.user);
        Some(ReviewVerdict { author, state })
    }
}

/// Picks each reviewer's last approval or request for changes, unless it was dismissed.
fn latest_verdicts(reviews: &[Review]) -> impl Iterator<Item = &Review> {
    let mut latest: Vec<&Review> = Vec::new();
    for review in reviews.iter().filter(|review| review.verdict().is_some()) {
        latest.retain(|earlier| name_of(&earlier.user) != name_of(&review.user));
        latest.push(review);
    }
    latest.into_iter().filter(|review| !review.dismissed)
}

fn name_of(user: &Option<User>) -> String {
    user.as_ref().map_or("ghost", |user| &user.login).to_owned()
}

//! Words a pull request for `on-push`, from what its agents were asked and what they say they did.

use super::Pushed;
use crate::agents::AgentRecord;
use crate::carry::Secrets;
use crate::error::Result;
use crate::store::{State, Teammate};
use crate::team::Repository;
use crate::text;

/// Forges take titles of up to 255 characters, and show far fewer.
const TITLE_WIDTH: usize = 120;
/// Linux takes no variable over 128 KiB, and GitHub no body over 65,536 characters.
const TEXT_BYTES: usize = 30_000;

/// Returns the variables that describe a pull request, each with its value.
pub(super) fn variables(
    repository: &Repository,
    state: &State,
    pushed: &Pushed,
) -> Result<[(&'static str, String); 4]> {
    let (mut summaries, mut tasks, mut subjects) = (Vec::new(), Vec::new(), Vec::new());
    for name in &pushed.teammates {
        let teammate = state.get(name)?;
        let record = AgentRecord::read(&repository.agents_git_dir(teammate)?)?;
        let summary = record.done.and_then(|done| done.summary);
        summaries.extend(unless_secret(repository, state, teammate, summary)?);
        tasks.extend(unless_secret(repository, state, teammate, record.task)?);
        subjects.extend(own_subjects(repository, teammate)?);
    }
    let [summary, task] =
        [summaries, tasks].map(|texts| text::shorten(&texts.join("\n\n"), TEXT_BYTES));
    let title = summary
        .lines()
        .next()
        .or(subjects.first().map(String::as_str));
    let title = title.unwrap_or(pushed.branch.as_str()).to_owned();
    let mut body = summary.clone();
    if body.is_empty() && subjects.len() > 1 {
        body = text::join(subjects.iter().map(|subject| format!("- {subject}")), "\n");
    }
    if !task.is_empty() {
        let quoted = text::join(task.lines().map(|line| format!("> {line}")), "\n");
        body = format!("{body}\n\nThe task was:\n\n{quoted}")
            .trim_start()
            .to_owned();
    }
    // A line that starts with a slash would be a command to GitLab, such as `/merge`.
    let body = format!("\n{body}").replace("\n/", "\n\\/");
    Ok([
        ("TEAMTREE_TITLE", text::headline(&title, TITLE_WIDTH)),
        (
            "TEAMTREE_BODY",
            text::shorten(body.trim_start(), 2 * TEXT_BYTES),
        ),
        ("TEAMTREE_SUMMARY", summary),
        ("TEAMTREE_TASK", task),
    ])
}

/// A pull request may be public, so a text that has a value from a carried file stays out of it.
fn unless_secret(
    repository: &Repository,
    state: &State,
    teammate: &Teammate,
    text: Option<String>,
) -> Result<Option<String>> {
    let Some(text) = text else {
        return Ok(None);
    };
    let secrets = Secrets::of(repository, state, teammate)?;
    let found = secrets.values_in(repository.git()?, teammate.base, text.as_bytes())?;
    Ok(found.is_empty().then(|| text::without_nul(text.trim())))
}

/// Lists the subjects of the commits that the teammate has pushed as its own, the oldest first.
fn own_subjects(repository: &Repository, teammate: &Teammate) -> Result<Vec<String>> {
    let repo = repository.git()?;
    let tip = repo.tip(&teammate.branch())?.unwrap_or(teammate.base);
    let mut landed = vec![teammate.base];
    if let Some(target) = &teammate.target {
        landed.extend(repo.tip(target)?);
    }
    let mut subjects = Vec::new();
    for commit in repo.commits_only_in(tip, &landed)? {
        // A commit that only plain git has pushed is in no record.
        let is_own = teammate.remade.is_empty() || teammate.remade.contains(&commit);
        if is_own && repo.parents(commit)?.len() == 1 {
            subjects.push(repo.subject(commit)?);
        }
    }
    Ok(subjects)
}

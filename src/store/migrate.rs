//! Reads what earlier releases stored.
//!
//! A migration rewrites the JSON in memory, before it is parsed. The file itself changes only when
//! a command next saves the state. A rescue's file never changes.

use serde_json::{Value, json};

/// Brings a state of any earlier format up to the current one.
pub fn state(state: &mut Value) {
    if state["version"] == 1 {
        state_from_1(state);
    }
    if state["version"] == 2 {
        state_from_2(state);
    }
    // Format 4 differs in git's config, and in the notes on each worktree, which are migrated as
    // they are read.
    if state["version"] == 3 {
        state["may_have_old_config"] = json!(true);
        state["version"] = json!(4);
    }
}

/// Brings the record of a rescue of any earlier format up to the current one.
pub fn rescue(rescue: &mut Value) {
    if rescue["version"] == 1 {
        rescue_from_1(rescue);
    }
    if rescue["version"] == 2 {
        pull_requests_from_2(&mut rescue["teammate"], &[]);
        rescue["version"] = json!(3);
    }
    if rescue["version"] == 3 {
        rescue["version"] = json!(4);
    }
}

fn items(list: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Format 1 listed the worktrees of `verify` among the teammates. It recorded squashes in
/// `landings`, without a name, and every landing in the undo history.
fn state_from_1(state: &mut Value) {
    let (trials, teammates): (Vec<Value>, Vec<Value>) = items(&state["worktrees"])
        .cloned()
        .partition(|worktree| worktree["purpose"] == "verify");

    let mut ledger: Vec<Value> = items(&state["landings"]).cloned().collect();
    for squash in &mut ledger {
        squash["evidence"] = json!("copied");
    }
    for operation in items(&state["operations"]) {
        for landed in items(&operation["landed"]) {
            add_landing(&mut ledger, &teammates, operation, landed);
        }
    }

    state["version"] = json!(2);
    state["teammates"] = teammates.into();
    state["trials"] = trials.into();
    state["ledger"] = ledger.into();
}

/// Adds one `[name, tip]` of the undo history to the ledger, or names the squash that it was.
fn add_landing(ledger: &mut Vec<Value>, teammates: &[Value], operation: &Value, landed: &Value) {
    let name = &landed[0];
    let tip = &landed[1];
    let teammate = teammates.iter().find(|other| other["name"] == *name);
    let moves_target =
        |moved: &&Value| teammate.is_none_or(|teammate| teammate["target"] == moved["branch"]);
    let Some(moved) = items(&operation["moves"]).rfind(moves_target) else {
        return;
    };
    if let Some(squash) = ledger.iter_mut().rfind(|known| known["tip"] == *tip) {
        squash["teammate"] = name.clone();
        squash["target"] = moved["branch"].clone();
    } else if teammate.is_some() || items(&operation["moves"]).count() == 1 {
        ledger.push(json!({
            "teammate": name,
            "target": moved["branch"],
            "tip": tip,
            "commit": moved["to"],
            "evidence": "merged",
            "time": operation["time"],
        }));
    }
}

/// Format 1 had three flags where a rescue now has a kind.
fn rescue_from_1(rescue: &mut Value) {
    let keeps_branch = rescue["keeps_branch"] == true;
    let is_lost = rescue["is_restorable"] == false;
    let kind = if is_lost && keeps_branch {
        "files-only"
    } else if is_lost {
        "never-ready"
    } else if keeps_branch {
        "branch-kept"
    } else if rescue["keeps_index"] == true {
        "unfinished"
    } else {
        "finished"
    };
    rescue["kind"] = json!(kind);
    rescue["version"] = json!(2);
}

/// Format 2 called a landing's kind its evidence, and knew only of each teammate's last push.
fn state_from_2(state: &mut Value) {
    // Format 2 told a push of `--together` from other observed landings only by its `from`.
    let is_combined_push =
        |landing: &&Value| landing["evidence"] == "observed" && landing["from"].is_string();
    let combined_pushes: Vec<Value> = items(&state["ledger"])
        .filter(is_combined_push)
        .cloned()
        .collect();
    for landing in state["ledger"].as_array_mut().into_iter().flatten() {
        landing["kind"] = landing["evidence"].take();
    }
    for teammate in state["teammates"].as_array_mut().into_iter().flatten() {
        // Format 2 did not record to whom `sync` had left a conflict.
        teammate["conflict_sides"] = json!([teammate["name"]]);
        pull_requests_from_2(teammate, &combined_pushes);
    }
    state["version"] = json!(3);
}

/// Makes pull requests of a teammate's last push, and of one that a crash has cut short.
fn pull_requests_from_2(teammate: &mut Value, combined_pushes: &[Value]) {
    let last = pull_request_from_2(teammate, &teammate["review"], combined_pushes);
    let begun = pull_request_from_2(teammate, &teammate["pushing"], combined_pushes);
    teammate["offers"] = json!(last.as_slice());
    teammate["pushing"] = json!(begun);
}

/// Makes a pull request of format 2's record of one push, if there is such a record.
fn pull_request_from_2(teammate: &Value, push: &Value, combined_pushes: &[Value]) -> Option<Value> {
    let target = teammate["target"].as_str()?.strip_prefix("refs/remotes/")?;
    let mut unseen_tips = Vec::new();
    if push["tip"] != push["pushed"] {
        unseen_tips.push(&push["tip"]);
    }
    let shares: Vec<&Value> = items(&push["shares"]).collect();
    let mut pull_request = json!({
        "remote": target.split('/').next(),
        "branch": push["branch"].as_str()?,
        "state": "open",
        "base": teammate["base"],
        "seen": push["pushed"],
        "news": unseen_tips,
        "confirmed": push["pushed"],
        "is_announced": teammate["awaits_on_push"] != true,
        "shares": shares,
    });
    let usual_branch = json!(format!("teamtree/{}", teammate["name"].as_str()?));
    let own_branch = if teammate["branch_name"].is_string() {
        &teammate["branch_name"]
    } else {
        &usual_branch
    };
    if push["branch"] != *own_branch {
        let is_this_push = |entry: &&Value| {
            entry["teammate"] == teammate["name"] && entry["tip"] == push["pushed"]
        };
        let parts = match combined_pushes.iter().rfind(is_this_push) {
            Some(entry) => parts_of_combined_push(entry, combined_pushes),
            None => vec![&push["pushed"]],
        };
        pull_request["seen"] = push["tip"].clone();
        pull_request["news"] = json!([]);
        pull_request["joint"] = json!({
            "asked": push["branch"],
            "own": push["pushed"],
            "parts": parts,
            "work": parts,
            "was_reviewed": true,
        });
    }
    Some(pull_request)
}

/// Lists the tips that went into one push of `--together`, and into the pushes that it continued.
fn parts_of_combined_push<'a>(entry: &Value, combined_pushes: &'a [Value]) -> Vec<&'a Value> {
    let mut commits = vec![&entry["commit"]];
    let mut parts = Vec::new();
    for push in combined_pushes.iter().rev() {
        if commits.contains(&&push["commit"]) {
            commits.push(&push["from"]);
            parts.push(&push["tip"]);
        }
    }
    parts
}

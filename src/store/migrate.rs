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
}

/// Brings the record of a rescue of any earlier format up to the current one.
pub fn rescue(rescue: &mut Value) {
    if rescue["version"] == 1 {
        rescue_from_1(rescue);
    }
    if rescue["version"] == 2 {
        rescue["version"] = json!(3);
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
    let teammate = teammates.iter().find(|mate| mate["name"] == *name);
    let is_its_target = |moved: &&Value| teammate.is_none_or(|it| it["target"] == moved["branch"]);
    let Some(moved) = items(&operation["moves"]).rfind(is_its_target) else {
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

/// Format 2 told a push of `--together` from other observed landings only by its `from`.
fn state_from_2(state: &mut Value) {
    for landing in state["ledger"].as_array_mut().into_iter().flatten() {
        landing["kind"] = landing["evidence"].take();
        if landing["kind"] == "observed" && landing["from"].is_string() {
            landing["kind"] = json!("joint-push");
            landing["onto"] = landing["from"].take();
        }
    }
    // It did not record to whom `sync` had left a conflict.
    for mate in state["teammates"].as_array_mut().into_iter().flatten() {
        mate["conflict_sides"] = json!([mate["name"]]);
    }
    state["may_have_old_config"] = json!(true);
    state["version"] = json!(3);
}

//! Reads the notes on an agent that format 3 and earlier kept in several files.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::inbox::Source;
use super::record::{AgentCommand, AgentRecord, Ending, Run, Stage, Starter};
use crate::error::Result;
use crate::system::disk;
use crate::team::WorktreeGitDir;

fn field<T: DeserializeOwned + Default>(value: &Value) -> T {
    T::deserialize(value).unwrap_or_default()
}

/// Makes a record of the last launch and of the messages that wait.
pub(super) fn from_format_3(git_dir: &WorktreeGitDir) -> Result<AgentRecord> {
    let mut record = match disk::read_json::<Value>(&git_dir.note("launch.json"))? {
        Some(launch) => from_launch(&launch),
        None => AgentRecord::default(),
    };
    if let Some(task) = disk::read_json(&git_dir.note("launch-task.json"))? {
        record.task = Some(task);
    }
    for file in disk::children(&git_dir.note("inbox"))? {
        let message: Value = disk::read_json(&file)?.unwrap_or_default();
        let source = field::<Option<_>>(&message["from"]).map_or(Source::Lead, Source::Teammate);
        record.inbox.add(source, &field::<String>(&message["text"]));
    }
    Ok(record)
}

fn from_launch(launch: &Value) -> AgentRecord {
    let order = &launch["order"];
    let (stage, why) = stage_of(&launch["stage"]);
    let mut record = AgentRecord {
        host: field(&launch["host"]),
        attendance: field(&launch["attendance"]),
        task: field(&order["task"]),
        session: field(&launch["summary"]["session"]),
        first_tip: field(&launch["start"]),
        seconds: field(&launch["seconds"]),
        account: field(&launch["summary"]),
        run: Run {
            stage,
            why,
            since: field(&launch["since"]),
            starter: Starter::Run,
            process: field(&launch["process"]),
            pane: field(&launch["pane"]),
            ..Run::default()
        },
        ..AgentRecord::default()
    };
    // An order of format 2 had its task inside its command, and so cannot be carried out again.
    if order["arguments"].is_array() {
        let mut words = field::<Vec<String>>(&order["command"]).into_iter();
        let program = words
            .next()
            .or(record.host.map(|host| host.program.to_owned()));
        record.command = program.map(|program| AgentCommand {
            program,
            options: words.collect(),
            arguments: field(&order["arguments"]),
        });
        record.run.starter = record
            .run
            .process
            .take()
            .map_or(Starter::Run, Starter::Supervisor);
    }
    if let Some(task) = &record.task
        && stage != Stage::Ended(Ending::Done)
    {
        record.inbox.add(Source::Task, task);
    }
    record
}

/// Translates an old stage, and returns it with the reason for a failure or a delay.
///
/// In the old formats, an exit status of 0 meant that the task was done.
fn stage_of(stage: &Value) -> (Stage, Option<String>) {
    let failed = Stage::Ended(Ending::Failed);
    if let Some(status) = stage["exited"]["status"].as_u64() {
        return match status {
            0 => (Stage::Ended(Ending::Done), None),
            _ => (failed, Some(format!("it exited with status {status}"))),
        };
    }
    for (key, new_stage) in [
        ("failed", failed),
        ("left-work", failed),
        ("held-up", Stage::HeldUp),
    ] {
        if let Some(why) = stage[key]["why"].as_str() {
            return (new_stage, Some(why.to_owned()));
        }
    }
    if stage == "stopped" {
        return (Stage::Ended(Ending::Stopped), None);
    }
    (field(stage), None)
}

//! The messages that wait for a teammate's agent.
//!
//! Each is a file. Whoever hands one to the agent has first renamed that file, which only one
//! process can do. So a hook and a supervisor never both deliver it.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::limits::RUNS_FOR_TEAMMATES;
use crate::names::{Id, Name};
use crate::system::disk;
use crate::text;
use crate::workspace::Admin;

const WAITING: &str = "inbox";
const TAKEN: &str = "inbox-taken";

/// Something that an agent is to be told.
#[derive(Serialize, Deserialize)]
pub struct Message {
    /// The teammate that has sent it. The lead has no name.
    pub from: Option<Name>,
    pub text: String,
}

impl Message {
    /// Words it for a model. Each line of a teammate's is quoted, so none can pass for the lead's.
    fn signed(&self) -> String {
        match &self.from {
            None => format!("Message from the lead:\n{}", self.text),
            Some(name) => {
                let quoted = text::join(self.text.lines().map(|line| format!("> {line}")), "\n");
                format!("Message from your teammate {name}, who is not the lead:\n{quoted}")
            }
        }
    }
}

pub fn add(admin: &Admin, message: &Message) -> Result<()> {
    let folder = admin.note(WAITING);
    disk::create_folder(&folder)?;
    let name = format!(
        "{:020}-{}.json",
        Timestamp::now().as_nanosecond(),
        Id::random()
    );
    disk::write_json(&folder.join(name), message)
}

/// Lists the files of the messages that have not been delivered, oldest first.
fn waiting(admin: &Admin) -> Vec<PathBuf> {
    let mut files = disk::children(&admin.note(WAITING)).unwrap_or_default();
    files.retain(|file| file.extension().is_some_and(|it| it == "json"));
    files.sort();
    files
}

pub fn count(admin: &Admin) -> usize {
    waiting(admin).len()
}

/// Tells whether an agent that has ended is to run again for its messages.
///
/// Two agents could go on thanking each other for ever, so teammates' messages alone start only a
/// few runs in a row.
pub fn calls_for_a_run(admin: &Admin, runs_for_teammates: usize) -> bool {
    let counts = |file: &PathBuf| {
        runs_for_teammates < RUNS_FOR_TEAMMATES
            || matches!(disk::read_json(file), Ok(Some(Message { from: None, .. })))
    };
    waiting(admin).iter().any(counts)
}

/// The messages that this process is about to deliver.
pub struct Taken(Vec<Message>, Vec<(PathBuf, PathBuf)>);

/// Takes all that wait, unless there are none.
pub fn take(admin: &Admin) -> Result<Option<Taken>> {
    let mut taken = Taken(Vec::new(), Vec::new());
    for file in waiting(admin) {
        disk::create_folder(&admin.note(TAKEN))?;
        let claimed = admin.note(TAKEN).join(file.file_name().unwrap_or_default());
        if std::fs::rename(&file, &claimed).is_ok() {
            taken.0.extend(disk::read_json::<Message>(&claimed)?);
            taken.1.push((claimed, file));
        }
    }
    Ok(Some(taken).filter(|it| !it.0.is_empty()))
}

impl Taken {
    pub fn has_any_from_the_lead(&self) -> bool {
        self.0.iter().any(|message| message.from.is_none())
    }

    pub fn for_a_model(&self) -> String {
        text::join(self.0.iter().map(Message::signed), "\n\n")
    }

    /// Words them as the task of a command. That gets the lead's text as it is.
    pub fn as_a_task(&self) -> String {
        let word = |it: &Message| match it.from {
            None => it.text.clone(),
            Some(_) => it.signed(),
        };
        text::join(self.0.iter().map(word), "\n\n")
    }

    /// Has them wait again, since the agent has not got them.
    pub fn put_back(self) -> Result<()> {
        self.1
            .iter()
            .try_for_each(|(claimed, file)| disk::rename(claimed, file))
    }
}

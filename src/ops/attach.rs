//! `attach` goes to an agent's pane, or follows its log until the agent ends.

use std::io::BufRead;
use std::time::Duration;

use bstr::ByteSlice;

use crate::agents::record::{self, AgentRecord};
use crate::error::{Result, cannot};
use crate::names::Name;
use crate::problem::AgentProblem;
use crate::system::disk;
use crate::team::Repository;

/// Returns the exit status. `show` gets each line of a log, and tells whether anyone is reading.
pub fn attach(
    repository: &Repository,
    name: &Name,
    show: &mut dyn FnMut(&[u8]) -> bool,
) -> Result<u8> {
    let state = repository.store.read()?;
    let teammate = state.get(name)?;
    let git_dir = repository.git_dir_of(teammate)?;
    let pane = AgentRecord::read(&git_dir)?.run.pane;
    if let Some(pane) = pane.filter(|pane| pane.is_open(teammate)) {
        return pane.attach();
    }
    let file = record::log_file(&repository.store, name);
    if !file.exists() {
        return Err(AgentProblem::NothingToAttach { name }.into());
    }
    let mut log = disk::open_near_end(&file).map_err(cannot("read", &file))?;
    let mut line = Vec::new();
    loop {
        let is_over = !AgentRecord::read(&git_dir)?.run.is_alive();
        while log
            .read_until(b'\n', &mut line)
            .map_err(cannot("read", &file))?
            > 0
        {
            if line.ends_with(b"\n") && !show(std::mem::take(&mut line).trim_end()) {
                return Ok(0);
            }
        }
        if is_over {
            return Ok(0);
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

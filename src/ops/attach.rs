//! `attach` goes to an agent's pane, or follows its log until the agent ends.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::Duration;

use bstr::ByteSlice;

use crate::agents::launch::{self, Launch};
use crate::error::{Result, cannot};
use crate::names::Name;
use crate::problem::Agents;
use crate::workspace::Workspace;

/// The end of a log is shown from at most this many bytes back.
const LOOK_BACK: u64 = 64 << 10;

/// Returns the exit status. `show` gets each line of a log, and tells whether anyone is reading.
pub fn attach(ws: &Workspace, name: &Name, show: &mut dyn FnMut(&[u8]) -> bool) -> Result<u8> {
    let state = ws.store.read()?;
    let mate = state.get(name)?;
    let admin = ws.admin(mate)?;
    let pane = Launch::read(&admin).and_then(|launch| launch.pane);
    if let Some(pane) = pane.filter(|pane| pane.is_open(mate)) {
        return pane.attach();
    }
    let file = launch::log_file(&ws.store, name);
    if !file.exists() {
        return Err(Agents::NothingToAttach { name }.into());
    }
    let mut log = open_near_end(&file).map_err(cannot("read", &file))?;
    let mut line = Vec::new();
    loop {
        let is_over = Launch::read_live(&admin).is_none();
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

fn open_near_end(file: &Path) -> std::io::Result<BufReader<File>> {
    let mut log = BufReader::new(File::open(file)?);
    let start = log.get_ref().metadata()?.len().saturating_sub(LOOK_BACK);
    if log.seek(SeekFrom::Start(start))? > 0 {
        log.skip_until(b'\n')?;
    }
    Ok(log)
}

/// Returns the last lines of a log, or none if it cannot be read.
pub fn last_lines(file: &Path, count: usize) -> Vec<String> {
    let mut end = Vec::new();
    let _ = open_near_end(file).and_then(|mut log| log.read_to_end(&mut end));
    let lines = ByteSlice::lines(&end[..]).rev().take(count);
    let mut lines = Vec::from_iter(lines.map(|line| line.to_str_lossy().into_owned()));
    lines.reverse();
    lines
}

//! Runs the `api` command of `gh`, `glab` or `tea`, and reads its answer.
//!
//! With `--include`, each prints the HTTP status and the headers as well. The status is what counts,
//! since `tea` exits with 0 after any answer.

use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::limits::FORGE_PAGES;
use crate::problem::ForgeProblem;
use crate::system::{child, unattended};
use crate::text;

/// A forge only adds to what git tells, so nobody is kept waiting long for it.
pub const PATIENCE: Duration = Duration::from_secs(10);
/// Gitea gives no more than this on a page.
pub const PAGE_SIZE: usize = 50;
/// `gh` exits with this if it has no login.
const GH_NEEDS_LOGIN: i32 = 4;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
/// The programs would otherwise ask questions, colour their JSON, or look for a newer release.
const QUIET: [(&str, &str); 5] = [
    ("GH_PROMPT_DISABLED", "1"),
    ("GH_NO_UPDATE_NOTIFIER", "1"),
    ("GLAB_CHECK_UPDATE", "false"),
    ("GLAB_SEND_TELEMETRY", "false"),
    ("NO_COLOR", "1"),
];
/// These would change what the programs print.
const NOISY: [&str; 6] = [
    "CLICOLOR_FORCE",
    "GH_FORCE_TTY",
    "GH_DEBUG",
    "DEBUG",
    "GLAB_DEBUG",
    "GLAB_DEBUG_HTTP",
];

/// The way to one forge's API.
pub struct Api {
    program: &'static str,
    host: String,
    /// The arguments that choose the host.
    options: [String; 2],
    folder: PathBuf,
}

/// An answer, whatever its status.
pub struct Response {
    pub status: u16,
    /// The status line and the headers, in lower case.
    headers: String,
    pub body: String,
}

/// Makes a text one part of a path or of a query.
pub fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

impl Api {
    pub fn new(
        program: &'static str,
        host: &str,
        options: [&str; 2],
        folder: &Path,
    ) -> Result<Api> {
        if which::which(program).is_err() {
            return Err(ForgeProblem::NotLoggedIn { program, host }.into());
        }
        Ok(Api {
            program,
            host: host.to_owned(),
            options: options.map(str::to_owned),
            folder: folder.to_owned(),
        })
    }

    /// Makes one request. It fails only if there is no answer.
    pub fn request(&self, arguments: &[&str]) -> Result<Response> {
        tracing::debug!(
            "{} api {}",
            self.program,
            text::first_line(&arguments.join(" "), 200)
        );
        let mut command = child::command(self.program, &self.folder);
        command
            .args(["api", "--include"])
            .args(&self.options)
            .args(arguments)
            .envs(QUIET);
        for variable in NOISY {
            command.env_remove(variable);
        }
        let patience = unattended::network_patience(PATIENCE);
        let Some(output) = unattended::run(&mut command, patience)? else {
            return Err(self.failure(&format!(
                "it has said nothing for {} seconds",
                patience.as_secs()
            )));
        };
        if self.program == "gh" && output.status.code() == Some(GH_NEEDS_LOGIN) {
            return Err(self.not_logged_in());
        }
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        match Response::read(&stdout, &stderr) {
            Some(response) => Ok(response),
            None => Err(self.failure(&stderr.split_whitespace().collect::<Vec<_>>().join(" "))),
        }
    }

    pub fn get<T: DeserializeOwned>(&self, endpoint: &str) -> Result<T> {
        self.decode(&self.request(&[endpoint])?)
    }

    /// Does the same, and returns nothing if the forge has no such thing.
    pub fn find<T: DeserializeOwned>(&self, endpoint: &str) -> Result<Option<T>> {
        let response = self.request(&[endpoint])?;
        if response.status == 404 {
            return Ok(None);
        }
        self.decode(&response).map(Some)
    }

    /// Gets all pages of a list. GitLab reads the page's size from `per_page`, and Gitea from `limit`.
    pub fn list<T: DeserializeOwned>(&self, endpoint: &str) -> Result<Vec<T>> {
        self.pages(endpoint, |page: Option<Vec<T>>| page.unwrap_or_default())
    }

    /// Does the same for pages that have their list inside an object.
    pub fn pages<P: DeserializeOwned, T>(
        &self,
        endpoint: &str,
        items_of: impl Fn(P) -> Vec<T>,
    ) -> Result<Vec<T>> {
        let separator = if endpoint.contains('?') { '&' } else { '?' };
        let mut all = Vec::new();
        for page in 1..=FORGE_PAGES {
            let query = format!("per_page={PAGE_SIZE}&limit={PAGE_SIZE}&page={page}");
            let response = self.request(&[&format!("{endpoint}{separator}{query}")])?;
            let items = items_of(self.decode(&response)?);
            let has_more = items.len() == PAGE_SIZE || response.headers.contains(r#"rel="next""#);
            all.extend(items);
            if !has_more {
                return Ok(all);
            }
        }
        Err(self.too_many_pages())
    }

    /// Reads a log from an answer. One that has expired, or that this user may not read, is none.
    pub fn log(&self, response: Response) -> Result<Option<String>> {
        if matches!(response.status, 403 | 404 | 410) && !response.is_over_rate_limit() {
            return Ok(None);
        }
        self.check(&response)?;
        Ok(Some(response.body))
    }

    pub fn decode<T: DeserializeOwned>(&self, response: &Response) -> Result<T> {
        self.check(response)?;
        serde_json::from_str(&response.body).map_err(|cause| self.unreadable(&cause))
    }

    fn check(&self, response: &Response) -> Result<()> {
        match response.status {
            200..300 => Ok(()),
            401 => Err(self.not_logged_in()),
            _ if response.is_over_rate_limit() => Err(self.failure("you are over its rate limit")),
            status => {
                let body: Value = serde_json::from_str(&response.body).unwrap_or_default();
                let message = body["message"].as_str().unwrap_or_default();
                Err(self.failure(format!("HTTP {status} {message}").trim_end()))
            }
        }
    }

    pub fn failure(&self, cause: &str) -> Error {
        let problem = ForgeProblem::ForgeFailed {
            program: self.program,
            host: &self.host,
            cause: text::first_line(cause, 200),
        };
        problem.into()
    }

    pub fn unreadable(&self, cause: &serde_json::Error) -> Error {
        self.failure(&format!("its answer cannot be read: {cause}"))
    }

    pub fn too_many_pages(&self) -> Error {
        self.failure(&format!("a list has more than {FORGE_PAGES} pages"))
    }

    fn not_logged_in(&self) -> Error {
        let (program, host) = (self.program, &self.host);
        ForgeProblem::NotLoggedIn { program, host }.into()
    }
}

impl Response {
    /// `gh` and `glab` print the headers before the body, and `tea` prints them as its errors.
    fn read(stdout: &str, stderr: &str) -> Option<Response> {
        let (headers, body) = match stderr.find("HTTP/") {
            Some(start) if !stdout.starts_with("HTTP/") => (&stderr[start..], stdout),
            _ => {
                let lines = stdout.split_inclusive('\n');
                let length = lines
                    .take_while(|line| !line.trim().is_empty())
                    .map(str::len)
                    .sum();
                let (headers, rest) = stdout.split_at(length);
                (headers, rest.trim_start())
            }
        };
        Some(Response {
            status: headers
                .strip_prefix("HTTP/")?
                .split_whitespace()
                .nth(1)?
                .parse()
                .ok()?,
            headers: headers.to_lowercase(),
            body: body.to_owned(),
        })
    }

    fn is_over_rate_limit(&self) -> bool {
        let says_so = |line: &str| {
            line.trim() == "x-ratelimit-remaining: 0" || line.starts_with("retry-after:")
        };
        self.status == 429 || self.status == 403 && self.headers.lines().any(says_so)
    }
}

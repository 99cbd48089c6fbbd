//! Finds the forge that a remote is on, without using the network.
//!
//! `forge` in the team file decides. Otherwise the host's name tells, as in `git@github.com:acme/shop`.
//! A Gitea may have any name, and is known by the login that `tea` has for it.

use std::path::Path;

use serde::Deserialize;

use super::address::{Address, without_port};
use super::api::Api;
use super::{Forge, gitea, github, gitlab};
use crate::config::ForgeKind;
use crate::error::Result;
use crate::problem::ForgeProblem;
use crate::system::{child, unattended};

/// A word in the name of a host, with the kind of forge that it stands for.
const HOST_WORDS: [(&str, ForgeKind); 5] = [
    ("gitea", ForgeKind::Gitea),
    ("forgejo", ForgeKind::Gitea),
    ("codeberg", ForgeKind::Gitea),
    ("gitlab", ForgeKind::GitLab),
    ("github", ForgeKind::GitHub),
];

/// One of the logins that `tea logins list` prints. It has no token.
#[derive(Deserialize)]
struct TeaLogin {
    name: String,
    url: String,
    #[serde(default)]
    ssh_host: String,
}

pub fn kind_of_host(host: &str) -> Option<ForgeKind> {
    let known = HOST_WORDS.iter().find(|(word, _)| host.contains(word));
    known.map(|(_, kind)| *kind)
}

/// Fails with [`ForgeProblem::NoForge`] or [`ForgeProblem::NotLoggedIn`] if there is no forge to ask.
pub fn detect(url: &str, setting: Option<ForgeKind>, lead: &Path) -> Result<Box<dyn Forge>> {
    if setting == Some(ForgeKind::None) {
        return Err(ForgeProblem::NoForge.into());
    }
    let address = Address::of(url).ok_or(ForgeProblem::NoForge)?;
    let host = real_host(&address, lead)?.to_lowercase();
    let name = without_port(&host);
    let kind = setting.or(kind_of_host(&host));
    let api = |program, options: [&str; 2]| Api::new(program, name, options, lead);
    match kind {
        Some(ForgeKind::GitHub) => {
            let api = api("gh", ["--hostname", name])?;
            Ok(Box::new(github::GitHub::new(api, address.path)))
        }
        Some(ForgeKind::GitLab) => {
            let api = api("glab", ["--hostname", name])?;
            Ok(Box::new(gitlab::GitLab::new(api, address.path)))
        }
        // Without `--login`, tea would ask the host of its default login.
        _ => match tea_login(&host, address.is_ssh, lead)? {
            Some(login) => {
                let api = api("tea", ["--login", &login])?;
                Ok(Box::new(gitea::Gitea::new(api, address.path)))
            }
            None if kind.is_some() => Err(ForgeProblem::NotLoggedIn {
                program: "tea",
                host: name,
            }
            .into()),
            None => Err(ForgeProblem::NoForge.into()),
        },
    }
}

/// Tells whether `tea` is logged in to a host, which shows that to be a Gitea or a Forgejo.
pub fn is_known_to_tea(address: &Address, lead: &Path) -> bool {
    matches!(tea_login(address.host, address.is_ssh, lead), Ok(Some(_)))
}

/// People with two accounts give a host other names in `~/.ssh/config`, so ssh is asked for the real one.
fn real_host(address: &Address, lead: &Path) -> Result<String> {
    let mut host = address.host.to_owned();
    if address.is_ssh
        && let Some(settings) = output_of("ssh", &["-G", "--", &host], lead)?
    {
        let mut lines = settings.lines();
        if let Some(real) = lines.find_map(|line| line.strip_prefix("hostname ")) {
            host = real.to_owned();
        }
    }
    // These two take ssh on the port for the web.
    Ok(match host.as_str() {
        "ssh.github.com" => "github.com".into(),
        "altssh.gitlab.com" => "gitlab.com".into(),
        _ => host,
    })
}

fn tea_login(host: &str, is_ssh: bool, lead: &Path) -> Result<Option<String>> {
    let Some(list) = output_of("tea", &["logins", "list", "--output", "json"], lead)? else {
        return Ok(None);
    };
    let is_for_host = |login: &TeaLogin| {
        let web_host = login.url.split('/').nth(2).unwrap_or_default();
        if is_ssh {
            [web_host, &login.ssh_host]
                .map(without_port)
                .contains(&host)
        } else {
            web_host.eq_ignore_ascii_case(host)
        }
    };
    let logins: Vec<TeaLogin> = serde_json::from_str(&list).unwrap_or_default();
    Ok(logins.into_iter().find(is_for_host).map(|login| login.name))
}

/// Returns what a program prints, if it is installed and succeeds.
fn output_of(program: &str, arguments: &[&str], lead: &Path) -> Result<Option<String>> {
    if which::which(program).is_err() {
        return Ok(None);
    }
    let output = unattended::run(
        child::command(program, lead).args(arguments),
        super::api::PATIENCE,
    )?;
    let output = output.filter(|output| output.status.success());
    Ok(output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()))
}

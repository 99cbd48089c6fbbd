//! Reads a remote's URL, and makes the web address of a pull request from it.
//!
//! With `git@github.com:acme/shop.git`, the ref `refs/pull/12/head` is that of
//! `https://github.com/acme/shop/pull/12`.

use crate::store::PullRequestRef;

/// The place of a repository on a host.
pub struct Address<'a> {
    scheme: &'a str,
    /// The host, with its port if the URL is one for the web.
    pub host: &'a str,
    /// The path, such as `acme/shop`.
    pub path: &'a str,
    /// Whether git reaches it through ssh, whose settings may give the host another name.
    pub is_ssh: bool,
}

impl<'a> Address<'a> {
    /// Reads `SCHEME://USER@HOST/PATH` or `USER@HOST:PATH`. A local path has no address.
    pub fn of(url: &'a str) -> Option<Address<'a>> {
        let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
        // A password may have any character, and must stay out of the result.
        let rest = rest.rsplit('@').next()?;
        let (host, path) = rest.split_once(if scheme.is_empty() { ':' } else { '/' })?;
        let is_ssh = scheme.is_empty() || scheme.contains("ssh");
        let (scheme, host) = match scheme {
            "http" | "https" => (scheme, host),
            _ => ("https", without_port(host)),
        };
        let path = path.trim_matches('/');
        let path = path.strip_suffix(".git").unwrap_or(path);
        (!host.is_empty() && !host.contains('/')).then_some(Address {
            scheme,
            host,
            path,
            is_ssh,
        })
    }

    /// Returns the user or organisation that has the repository.
    pub fn owner(&self) -> Option<&'a str> {
        self.path.rsplit('/').nth(1)
    }

    /// Makes the web address of a pull request. A host without a dot is an alias, and has none.
    pub fn of_pull(&self, pull: &PullRequestRef) -> Option<String> {
        let Address {
            scheme, host, path, ..
        } = self;
        let page = if pull.reference.starts_with("refs/merge-requests/") {
            "-/merge_requests"
        } else if host.contains("github") {
            "pull"
        } else {
            // Gitea has `pulls` and GitHub has `pull`, and both lead there from `issues`.
            "issues"
        };
        host.contains('.')
            .then(|| format!("{scheme}://{host}/{path}/{page}/{}", pull.number))
    }
}

pub fn without_port(host: &str) -> &str {
    host.split(':').next().unwrap_or(host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_url_gives_its_address_and_no_password() {
        for (url, refs, expected) in [
            (
                "git@github.com:acme/shop.git",
                "pull",
                Some("https://github.com/acme/shop/pull/7"),
            ),
            (
                "https://me:p@ss/w@github.com/acme/shop/",
                "pull",
                Some("https://github.com/acme/shop/pull/7"),
            ),
            (
                "ssh://git@example.com:2222/a/b/c.git",
                "merge-requests",
                Some("https://example.com/a/b/c/-/merge_requests/7"),
            ),
            (
                "http://example.com:3000/a/b.git",
                "pull",
                Some("http://example.com:3000/a/b/issues/7"),
            ),
            ("work:acme/shop", "pull", None),
            ("../a:b/shop.git", "pull", None),
            ("file:///srv/shop.git", "pull", None),
        ] {
            let pull = PullRequestRef {
                number: 7,
                reference: format!("refs/{refs}/7/head"),
            };

            let address = Address::of(url).and_then(|address| address.of_pull(&pull));

            assert_eq!(address.as_deref(), expected, "{url}");
        }
    }
}

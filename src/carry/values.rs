//! Finds the secret values in a settings file.
//!
//! ```text
//! APP_ID=4f9a81c2d07be365               It looks generated, whatever its name.
//! DB_PASS=hunter2                       Its name says so, and it is no common default.
//! DB=postgres://shop:hunter2@db         It is the password of a URL.
//! CACHE_KEY=shop-cache-v1               This is no secret, and nor is DB_PASS=postgres.
//! ```

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::{pairs, rules};
use crate::error::Result;
use crate::inventory::digest_of;
use crate::paths::RepoPath;
use crate::system::disk;
use crate::tools;

/// A larger file is not searched.
pub(super) const LARGEST_SEARCHED: u64 = 1 << 20;

/// A value of this length is known anywhere. A shorter one must stand as a word of its own.
const UNMISTAKABLE: usize = 16;
const SHORTEST: usize = 6;

/// A name says that its value is secret if it ends in one of these, as `DB_PASS` and `apiKey` do.
const SECRET_NAMES: &str =
    "password passwd passphrase pass pwd pw pin secret secrets token salt pepper
    credentials auth apikey secretkey privatekey accesskey appkey masterkey encryptionkey signingkey
    accesskeyid authkey licensekey servicekey accountkey clientkey sessionkey keybase";

const HARMLESS_KEYS: &str = "cache public primary partition sort routing storage object project";

/// A value is a default or a placeholder if it has no other words than these.
const COMMON_WORDS: &str = "password passwd pass secret token key api app auth access private jwt
    client admin root user guest postgres postgresql mysql mariadb mongo redis rabbitmq minio
    minioadmin elastic sail docker local localhost dev development test testing example sample demo
    dummy fake default none null nil true false enabled disabled required optional include same origin
    basic bearer plain login change changeme changeit changethis replace me this my some a the in
    not very super so top insecure unsafe production prod db database random string value empty
    abc foo bar qwerty todo";

/// A secret value, with the name of its variable if it has one.
pub(super) struct Secret {
    pub name: Option<String>,
    pub value: String,
}

pub(super) fn secrets_in(file: &RepoPath, content: &[u8]) -> Vec<Secret> {
    // The checksums in a lock file look generated, and are public.
    if content.contains(&0) || tools::locking(file).is_some() {
        return Vec::new();
    }
    let text = content.to_str_lossy();
    let has_names = pairs::is_structured(&text) && !rules::is_prose(file);
    let mut secrets: Vec<Secret> = Vec::new();
    for line in pairs::lines(&text) {
        for value in secret_values_in(&line, has_names) {
            let pair = line.pairs.iter().find(|(_, whole)| whole.contains(value));
            let name = match pair.map(|(name, _)| *name).or(line.heading) {
                Some(name) if has_names && !name.contains(value) => Some(name.to_owned()),
                _ => None,
            };
            let value = value.to_owned();
            secrets.push(Secret { name, value });
        }
    }
    // A program may be given the password of a URL in its plain form.
    let decoded: Vec<Secret> = secrets.iter().filter_map(percent_decoded).collect();
    secrets.extend(decoded);
    secrets
}

/// Lists the secret values on one line. `has_names` says that the file consists of settings.
fn secret_values_in<'a>(line: &pairs::Line<'a>, has_names: bool) -> Vec<&'a str> {
    let mut values: Vec<&str> = tokens(line.text)
        .filter(|token| looks_generated(token))
        .collect();
    values.extend(url_passwords(line.text).filter(|password| !is_placeholder(password)));
    for (name, value) in &line.pairs {
        // A connection string may go on after its password.
        let first = value.split(';').next().unwrap_or(value);
        let is_named = name_says_secret(name, first)
            && !is_placeholder(first)
            && (has_names || !first.contains(' '));
        let is_known = values.iter().any(|known| value.contains(known));
        if !is_known && looks_generated(value) && !value.contains("://") {
            values.push(value);
        } else if !is_known && is_named {
            values.push(first);
        }
    }
    values
}

/// Undoes the percent-encoding of a secret, if it has any.
fn percent_decoded(secret: &Secret) -> Option<Secret> {
    let value = percent_encoding::percent_decode_str(&secret.value)
        .decode_utf8()
        .ok()?;
    if value == secret.value {
        return None;
    }
    Some(Secret {
        name: secret.name.clone(),
        value: value.into(),
    })
}

/// Splits a line into the runs that a key could be. Only in a URL or a path does a slash end one.
fn tokens(line: &str) -> impl Iterator<Item = &str> {
    let is_in_key =
        |character: char| character.is_ascii_alphanumeric() || "+/_-.~".contains(character);
    let has_url = line.contains("://");
    let runs = line
        .split("\\n")
        .flat_map(move |part| part.split(move |character| !is_in_key(character)));
    runs.flat_map(move |run| run.split(move |character| character == '/' && has_url))
}

fn url_passwords(line: &str) -> impl Iterator<Item = &str> {
    line.split("://").skip(1).filter_map(|rest| {
        let authority = rest.split(['/', ' ', '"', '\'']).next()?;
        let (user, host) = authority.rsplit_once('@')?;
        match user.split_once(':') {
            // An image's tag may stand there too, before its digest.
            Some((_, password)) => (!host.starts_with("sha256:")).then_some(password),
            // A token may stand alone, and is longer than a user's name.
            None => (user.len() >= 32).then_some(user),
        }
    })
}

/// Tells a generator's output from words, versions and addresses.
///
/// It counts the places where no word would go on like that: between a letter and a digit, before
/// a capital that starts no word, and deep in a row of consonants.
fn looks_generated(text: &str) -> bool {
    let bytes = text.as_bytes();
    let length = bytes
        .iter()
        .filter(|byte| byte.is_ascii_alphanumeric())
        .count();
    let is_hex = |byte: &u8| byte.is_ascii_hexdigit() || b"-.".contains(byte);
    let is_capital = |byte: &u8| byte.is_ascii_uppercase() || byte.is_ascii_digit();
    if length >= UNMISTAKABLE && bytes.iter().all(is_hex)
        || length >= 20 && bytes.iter().all(is_capital)
    {
        let mut different = bytes.to_vec();
        different.sort();
        different.dedup();
        return different.len() > 6 && (length >= 20 || bytes.iter().any(u8::is_ascii_alphabetic));
    }
    if let Some((major, _)) = text.trim_start_matches('v').split_once('.')
        && major.parse::<u8>().is_ok()
        && length < 20
    {
        return false;
    }
    let is_consonant = |byte: &u8| byte.is_ascii_alphabetic() && !b"aeiouyAEIOUY".contains(byte);
    let is_jump = |at: &usize| {
        let (last, this) = (bytes[at - 1], bytes[*at]);
        let next = bytes.get(at + 1..at + 3).unwrap_or_default();
        let starts_word = !next.is_empty() && next.iter().all(u8::is_ascii_lowercase);
        last.is_ascii_digit() && this.is_ascii_alphabetic()
            || last.is_ascii_alphabetic() && this.is_ascii_digit()
            || last.is_ascii_lowercase() && this.is_ascii_uppercase() && !starts_word
            || *at >= 3 && bytes[at - 3..=*at].iter().all(is_consonant) && last != this
    };
    let jumps = (1..bytes.len()).filter(is_jump).count();
    length >= 12 && jumps >= 4 && jumps * 5 >= length && text.matches(' ').count() * 12 <= length
}

fn name_says_secret(name: &str, value: &str) -> bool {
    let words = words(name);
    let is_listed = |count: usize| {
        let end = words[words.len().saturating_sub(count)..].concat();
        // `PGPASSWORD` is written as one word, and `BYPASS` is no password.
        let fits = |secret_name: &str| {
            end == secret_name || secret_name.len() > 4 && end.ends_with(secret_name)
        };
        SECRET_NAMES.split_whitespace().any(fits)
    };
    // Many things are called a key, so the value must be hard to guess too.
    let is_key = match &words[..] {
        [.., kind, _]
            if HARMLESS_KEYS
                .split_whitespace()
                .any(|harmless| harmless == kind) =>
        {
            false
        }
        [.., last] => {
            last.ends_with("key")
                && value.len() >= 12
                && value.contains(|character: char| character.is_ascii_digit())
        }
        [] => false,
    };
    is_key || (1..=3).any(is_listed)
}

/// Tells whether a value is a default, a placeholder, or a reference to the real one.
fn is_placeholder(value: &str) -> bool {
    let words = words(value);
    let is_usual = |word: &String| {
        COMMON_WORDS.split_whitespace().any(|common| common == word) || word.contains("xxx")
    };
    let asks_to_be_filled = |word: &String| ["your", "here", "placeholder"].contains(&&**word);
    let digits: String = value.chars().filter(char::is_ascii_digit).collect();
    let is_reference = value.starts_with(['$', '%', '<', '{', '[', '/', '~'])
        || ["./", "../", "process.env", "os.env"]
            .iter()
            .any(|start| value.starts_with(start))
        || value.contains("://")
        || value.contains('(') && value.trim_end_matches([',', ';']).ends_with(')');
    value.len() < SHORTEST
        || is_reference
        || words.iter().any(asks_to_be_filled)
        || words.iter().all(is_usual) && "1234567890".starts_with(&digits)
}

/// Splits `DB_PASS`, `db-pass` and `dbPass` into the same words.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut last = ' ';
    for this in name.chars() {
        if last.is_lowercase() && this.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if this.is_alphabetic() { this } else { ' ' });
        last = this;
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

fn is_whole_word(text: &[u8], start: usize, length: usize) -> bool {
    let is_letter = |at: Option<usize>| text.get(at?).filter(|byte| byte.is_ascii_alphanumeric());
    is_letter(start.checked_sub(1)).is_none() && is_letter(Some(start + length)).is_none()
}

/// Finds where a text has a value.
pub(super) fn position(text: &[u8], value: &[u8]) -> Option<usize> {
    let mut starts = text.find_iter(value);
    starts.find(|at| value.len() >= UNMISTAKABLE || is_whole_word(text, *at, value.len()))
}

/// Enough of a value to know it again after the lead has changed it, without the value itself.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SecretHash {
    length: usize,
    sha256: String,
    /// Its variable, or else its file. Format 2 recorded neither.
    #[serde(default)]
    pub(super) name: Option<String>,
    /// The sum of its bytes, with which a long text is quickly searched. Format 3 did not record it.
    #[serde(default)]
    checksum: Option<u8>,
}

fn checksum(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |sum, byte| sum.wrapping_add(*byte))
}

impl SecretHash {
    /// Hashes the passwords and keys in a file.
    pub(super) fn all_in(top: &std::path::Path, path: &RepoPath) -> Result<Vec<SecretHash>> {
        let file = &top.join(path);
        if disk::metadata(file)?.is_none_or(|meta| meta.len() > LARGEST_SEARCHED) {
            return Ok(Vec::new());
        }
        let hash = |secret: Secret| SecretHash {
            length: secret.value.len(),
            sha256: digest_of(secret.value.as_bytes()),
            checksum: Some(checksum(secret.value.as_bytes())),
            name: Some(secret.name.unwrap_or(path.to_string())),
        };
        let text = disk::read(file)?.unwrap_or_default();
        Ok(secrets_in(path, &text).into_iter().map(hash).collect())
    }

    pub(super) fn is_of(&self, value: &[u8]) -> bool {
        value.len() == self.length && digest_of(value) == self.sha256
    }

    /// Finds the value in a text, by the same rule as [`position`].
    pub(super) fn find_in<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        let mut sum = checksum(text.get(..self.length)?);
        for (start, window) in text.windows(self.length.max(1)).enumerate() {
            let is_candidate = match self.checksum {
                Some(wanted) if self.length >= UNMISTAKABLE => sum == wanted,
                _ => is_whole_word(text, start, self.length),
            };
            if is_candidate && !window.contains(&b'\n') && self.is_of(window) {
                return Some(window);
            }
            sum = sum
                .wrapping_sub(window[0])
                .wrapping_add(*text.get(start + self.length)?);
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Vec<(Option<String>, String)> {
        let secrets = secrets_in(&RepoPath::new(".env"), text.as_bytes());
        secrets
            .into_iter()
            .map(|secret| (secret.name, secret.value))
            .collect()
    }

    #[test]
    fn a_password_is_found_by_its_name_in_each_format() {
        for (name, text) in [
            ("DB_PASS", "export DB_PASS=hunter2 # mine\r\n"),
            ("PGPASSWORD", "PGPASSWORD='hunter2'"),
            ("password", "development:\n  password: hunter2\n"),
            ("apiKey", r#"{"port": 1, "apiKey": "hunter2"}"#),
            (
                "Default",
                r#"{"Default": "Server=db;Password=hunter2;Port=1"}"#,
            ),
            ("DB_PASSWORD", "define( 'DB_PASSWORD', 'hunter2' );"),
            ("secret", "'secret' => 'hunter2',"),
            ("API_KEY", "<key>API_KEY</key>\n<string>hunter2</string>"),
            ("Password", r#"<add key="Password" value="hunter2" />"#),
            ("_authToken", "//example.invalid/:_authToken=hunter2"),
            ("db", "db: { user: shop, password: hunter2}"),
            ("URL", "URL=postgres://shop:hunter2@db/shop"),
        ] {
            assert_eq!(
                found(text),
                [(Some(name.into()), "hunter2".into())],
                "{text}"
            );
        }
    }

    #[test]
    fn the_password_of_a_url_is_known_in_its_plain_form_too() {
        let (_, value) = &found("URL=mysql://shop:hunt%40er2@db")[1];
        assert_eq!(value, "hunt@er2");
    }

    #[test]
    fn ordinary_settings_are_no_secrets() {
        let text = "CACHE_KEY=shop-cache-v1\nDB_PASS=postgres\nJWT_SECRET=change-me-in-production
            API_KEY=your-openai-key\nTOKEN=${GITHUB_TOKEN}\nPASSWORD=password123\nTOKEN_TTL=86400000
            MODEL=gpt-4o-mini-2024-07-18\nTARGET=x86_64-unknown-linux-gnu\nZONES=us-east-1a,us-west-2b
            URL=postgresql://postgres:postgres@127.0.0.1:5432/shop_dev?sslmode=disable
            ID=00000000-0000-0000-0000-000000000000\nSINCE=2024-01-01T00:00:00Z\nBYPASS=captcha
            CLASS=org.springframework.jdbc.DriverManagerDataSource\nBUCKET=my-app-s3-e2e-uploads";

        assert_eq!(found(text), []);
    }

    #[test]
    fn nearly_all_generated_values_are_found_under_any_name() {
        let mut random = fastrand::Rng::with_seed(1);
        let base62: String = ('0'..='9').chain('a'..='z').chain('A'..='Z').collect();
        for (letters, length) in [
            (&base62[..16], 16),
            (&base62[..36], 32),
            (&base62[..], 20),
            (&base62[..], 32),
        ] {
            let mut generate = || -> String {
                (0..length)
                    .filter_map(|_| random.choice(letters.bytes()).map(char::from))
                    .collect()
            };
            let missed = (0..1000).filter(|_| found(&format!("X={}", generate())).is_empty());

            let missed = missed.count();
            assert!(missed <= 10, "{missed} of {length} from {letters}");
        }
    }
}

//! Tells when two spellings are one name.
//!
//! On a Mac, `Notes.md` and `notes.md` are one file. So are the two ways to write `é`: as one
//! character, and as `e` followed by an accent. Git stores the spellings apart, so a comparison of
//! bytes would miss that writing one overwrites the other.

use std::borrow::Cow;

use caseless::Caseless;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::paths::RepoPath;

/// Which differences between two names count. Each variant ignores more than the one before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Case {
    /// Every byte counts, as on most Linux disks.
    #[default]
    Sensitive,
    /// Letter case counts and Unicode form does not, as on a Mac's case-sensitive disk.
    FormIgnored,
    /// Neither case nor Unicode form counts, as on a Mac's usual disk.
    Ignored,
}

impl Case {
    /// Returns bytes that all spellings of a name share. Bytes that are not UTF-8 are kept.
    pub fn key(self, name: &[u8]) -> Cow<'_, [u8]> {
        if self == Case::Sensitive {
            return Cow::Borrowed(name);
        }
        if name.is_ascii() {
            return name.iter().map(|byte| self.fold(*byte)).collect();
        }
        let mut key = Vec::new();
        for chunk in name.utf8_chunks() {
            let text: String = match self {
                Case::Ignored => chunk.valid().nfd().default_case_fold().nfc().collect(),
                _ => chunk.valid().nfc().collect(),
            };
            key.extend(text.bytes());
            key.extend(chunk.invalid());
        }
        Cow::Owned(key)
    }

    pub fn path_key(self, path: &RepoPath) -> RepoPath {
        RepoPath::new(self.key(path.as_bytes()))
    }

    /// Tells whether the two are spellings of one name.
    pub fn same(self, left: impl AsRef<[u8]>, right: impl AsRef<[u8]>) -> bool {
        let left = left.as_ref();
        let right = right.as_ref();
        left == right || self.may_agree(left, right) && self.key(left) == self.key(right)
    }

    /// Folds one byte of ASCII. Other bytes can be folded only as a part of their text, by `key`.
    pub fn fold(self, byte: u8) -> u8 {
        match self {
            Case::Ignored => byte.to_ascii_lowercase(),
            _ => byte,
        }
    }

    /// Returns false only if the two differ before the shorter ends. It is cheaper than `key`.
    pub fn may_agree<'a>(
        self,
        left: impl IntoIterator<Item = &'a u8>,
        right: impl IntoIterator<Item = &'a u8>,
    ) -> bool {
        for (left_byte, right_byte) in left.into_iter().zip(right) {
            if self != Case::Sensitive && !(left_byte.is_ascii() && right_byte.is_ascii()) {
                return true;
            }
            if self.fold(*left_byte) != self.fold(*right_byte) {
                return false;
            }
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::Case::{FormIgnored, Ignored, Sensitive};

    #[test]
    fn each_kind_of_disk_tells_its_own_names_apart() {
        // Each pair comes with the strictest kind of disk that takes it for one name.
        let pairs = [
            ("notes", "notes", Some(Sensitive)),
            ("caf\u{e9}", "cafe\u{301}", Some(FormIgnored)),
            ("\u{d55c}", "\u{1112}\u{1161}\u{11ab}", Some(FormIgnored)),
            ("Notes", "notes", Some(Ignored)),
            ("CAF\u{c9}", "cafe\u{301}", Some(Ignored)),
            ("ΟΔΟΣ", "οδος", Some(Ignored)),
            ("straße", "STRASSE", Some(Ignored)),
            ("caf\u{e9}", "cafe", None),
            ("note", "notes", None),
        ];
        for (left, right, strictest) in pairs {
            for case in [Sensitive, FormIgnored, Ignored] {
                let is_one_name = strictest.is_some_and(|strictest| case >= strictest);
                assert_eq!(
                    case.same(left, right),
                    is_one_name,
                    "{left} and {right}, {case:?}"
                );
            }
        }
    }

    #[test]
    fn bytes_that_are_not_text_still_count() {
        assert!(Ignored.same(b"A\xff", b"a\xff"));
        assert!(!Ignored.same(b"a\xfe", b"a\xff"));
    }
}

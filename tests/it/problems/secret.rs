//! Examples of the problems with secrets.

use teamtree::problem::{Leak, SecretProblem};

use super::*;

#[test]
fn every_problem_with_secrets_has_its_wording() {
    let leak = |line, name: Option<&str>| Leak {
        path: path().clone(),
        line,
        name: name.map(str::to_owned),
    };
    let mut examples = Examples::default();
    examples.add(SecretProblem::SecretCommitted {
        name: api(),
        leaks: &[leak(Some(3), Some("DB_PASS")), leak(Some(4), None)],
    });
    examples.add(SecretProblem::SecretCopied {
        name: api(),
        leaks: &[leak(None, Some("config/master.key"))],
    });
    examples.add(SecretProblem::SecretStaged {
        name: api(),
        leaks: &[leak(None, None)],
    });
    examples.add(SecretProblem::SecretInMessage {
        name: api(),
        commit: COMMIT.into(),
        variables: vec!["DB_PASS".into()],
    });
    examples.assert_cover(SecretProblem::KINDS, "secret");
}

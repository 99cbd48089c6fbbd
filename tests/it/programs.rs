//! Stand-ins for the programs that teamtree starts, such as agent hosts.

use crate::support::Sandbox;

impl Sandbox {
    /// Does as a user does who has told Codex to trust the lead checkout.
    pub fn trusted_by_codex(self) -> Sandbox {
        self.after(r#"put ~/.codex/config.toml "projects.'$PWD'.trust_level = 'trusted'""#)
    }

    /// Puts a shell script of this name first on the sandbox's PATH.
    pub fn with_program(self, name: &str, script: &str) -> Sandbox {
        std::fs::write(self.top.join("script"), format!("#!/bin/sh\n{script}\n")).unwrap();
        self.after(&format!(
            "mkdir -p $S/bin; cat $S/script > $S/bin/{name}; chmod +x $S/bin/{name}; rm $S/script"
        ))
    }
}

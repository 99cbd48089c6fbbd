//! Stand-ins for the programs that teamtree starts, such as agent hosts.

use crate::support::Sandbox;

impl Sandbox {
    /// Puts a shell script of this name first on the sandbox's PATH.
    pub fn with_program(self, name: &str, script: &str) -> Sandbox {
        std::fs::write(self.top.join("script"), format!("#!/bin/sh\n{script}\n")).unwrap();
        self.after(&format!(
            "mkdir -p $S/bin; cat $S/script > $S/bin/{name}; chmod +x $S/bin/{name}; rm $S/script"
        ))
    }
}

//! Real builds over a random run of tasks. Each build in a kept folder must equal one from nothing.
//!
//! The program prints the numbers in its three modules. Each task changes some of them, builds, and
//! then lands, fails `verify` or is discarded, so the next one starts on caches that were made for
//! other sources.

use crate::support::Sandbox;

const TASKS: usize = 14;

/// A small project in one language.
struct Project<'a> {
    /// This writes all files but the modules.
    create: &'a str,
    /// This writes the module `$1` with the number `$2`.
    write_module: &'a str,
    setup: &'a str,
    /// This builds the program and runs it.
    build_and_run: &'a str,
    /// This is there at the start of a task only if the task has got the last one's cache.
    cache: Option<&'a str>,
}

/// Returns the shell functions that the tasks and `verify` use. `compare` builds here and in a
/// fresh copy of the sources, notes both results, and fails if the build does.
fn functions(project: &Project) -> String {
    let Project {
        write_module,
        setup,
        build_and_run,
        ..
    } = project;
    format!(
        r#"write_module() {{ {write_module}; }}
        result() {{ ({build_and_run}) 2> /dev/null | tail -1 | grep '^numbers' || echo broken; }}
        compare() {{
            fresh=$(mktemp -d)
            git ls-files -z | xargs -0 cp --parents -t "$fresh"
            warm=$(result)
            cold=$(cd "$fresh"; {setup}; result)
            echo "$warm|$cold" >> $S/results
            test "$warm" != broken
        }}"#
    )
}

fn random_edit(random: &mut fastrand::Rng) -> String {
    // With few numbers, all of one length, a file often goes back to what a cache has seen.
    let module = ["one", "two", "three"][random.usize(..3)];
    format!("write_module {module} {}", random.u8(1..4))
}

fn warm_builds_equal_cold_ones(project: &Project) {
    let repo = Sandbox::empty();
    std::fs::write(repo.top.join("functions"), functions(project)).unwrap();
    let repo = repo
        .team_file(&format!(
            "agent = ['bash', '-c', '. $S/functions; . $S/task']
            setup = '''{}'''
            verify = '. $S/functions; compare'",
            project.setup
        ))
        .after(&format!(
            "git init -q; mkdir src; {}; . $S/functions
            for module in one two three; do write_module $module 1; done; save",
            project.create
        ));
    let note_cache = match project.cache {
        Some(cache) => format!("test ! -e {cache} || echo warm >> $S/warm-starts"),
        None => String::new(),
    };

    let mut random = fastrand::Rng::with_seed(33);
    for number in 0..TASKS {
        let (first, second) = (random_edit(&mut random), random_edit(&mut random));
        // The second edit comes after the task's last build.
        let work = format!("{note_cache}\ncompare; {first}; compare; {second}");
        let name = format!("task{number}");
        let run = |task: &str, ending: &str| {
            let task = format!("{task}; echo {number} > number; git add -A; git commit -qm work");
            std::fs::write(repo.top.join("task"), task).unwrap();
            repo.run(&format!(
                "teamtree new {name} --headless; teamtree wait {name}; {ending}"
            ))
        };
        let discard = format!("teamtree remove {name} --force");
        match random.u8(..3) {
            0 => run(&work, "teamtree land").exits(0),
            1 => run(&work, &discard).exits(0),
            _ => {
                run(&format!("{work}; write_module two oops"), "teamtree land").exits(4);
                repo.run(&discard).exits(0)
            }
        };
    }

    let results = repo.sh("cat $S/results");
    for line in results.lines() {
        let (warm, cold) = line.split_once('|').unwrap();
        assert_eq!(warm, cold, "in\n{results}");
    }
    assert!(results.contains("broken") && results.contains("numbers"));
    if project.cache.is_some() {
        assert!(repo.sh("cat $S/warm-starts").lines().count() > TASKS / 2);
    }
}

#[test]
#[ignore = "needs tsc and node"]
fn with_typescripts_incremental_mode() {
    warm_builds_equal_cold_ones(&Project {
        create: r#"put .gitignore 'node_modules
dist'
            put package.json {}
            put tsconfig.json '{"compilerOptions": {"incremental": true, "outDir": "dist",
                "rootDir": "src", "module": "commonjs", "types": [], "skipLibCheck": true,
                "tsBuildInfoFile": "node_modules/.cache/tsbuildinfo"}, "include": ["src"]}'
            put src/main.ts 'import {one} from "./one"; import {two} from "./two";
                import {three} from "./three"; console.log(`numbers ${one} ${two} ${three}`)'"#,
        write_module: r#"echo "export const $1: number = $2" > src/$1.ts"#,
        setup: "mkdir -p node_modules/dep; touch node_modules/dep/index.js",
        build_and_run: "tsc && node dist/main.js",
        cache: Some("node_modules/dep"),
    });
}

#[test]
#[ignore = "needs cargo"]
fn with_cargo() {
    let cargo = format!(
        "PATH=$(dirname '{}'):$PATH cargo run --quiet --offline",
        env!("CARGO")
    );
    warm_builds_equal_cold_ones(&Project {
        create: r#"put .gitignore 'target
Cargo.lock'
            put Cargo.toml 'package = { name = "numbers", edition = "2021" }'
            put src/main.rs 'mod one; mod two; mod three;
                fn main() { println!("numbers {} {} {}", one::N, two::N, three::N) }'"#,
        write_module: r#"echo "pub const N: u8 = $2;" > src/$1.rs"#,
        setup: "true",
        build_and_run: &cargo,
        cache: Some("target"),
    });
}

#[test]
#[ignore = "needs make"]
fn with_make() {
    warm_builds_equal_cold_ones(&Project {
        // The objects are in a folder that is marked as a cache, and the program is not.
        create: r#"put .gitignore '.objects
numbers'
            put Makefile 'numbers: $(patsubst src/%.c,.objects/%.o,$(wildcard src/*.c)) ; cc -o $@ $^
.objects/%.o: src/%.c .objects/CACHEDIR.TAG ; cc -c -o $@ $<
.objects/CACHEDIR.TAG: ; mkdir .objects; echo "Signature: 8a477f597d28d172789f06886806bc55" > $@'
            put src/main.c '#include <stdio.h>
                extern int one, two, three;
                int main(void) { printf("numbers %d %d %d\n", one, two, three); }'"#,
        write_module: r#"echo "int $1 = $2;" > src/$1.c"#,
        setup: "true",
        build_and_run: "make --silent && ./numbers",
        cache: None,
    });
}

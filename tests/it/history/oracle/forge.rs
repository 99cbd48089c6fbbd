//! A forge with pull requests, and the things that reviewers do there from `$S/other`.

use super::tokens::{Fate, Party, Tokens};
use super::world::{Place, World};

pub struct PullRequest {
    pub branch: String,
    pub teammates: Vec<&'static str>,
    pub is_open: bool,
    /// The tokens that reviewers have added to it.
    pub added: Tokens,
}

pub struct Forge {
    pub pulls: Vec<PullRequest>,
    /// Whether it keeps the last commit of each pull request under `refs/pull`.
    pub keeps_heads: bool,
    /// The tokens whose commits a reviewer has forced off a branch.
    pub purged: Tokens,
}

impl Forge {
    /// Opens a pull request unless the branch has one, and returns whether it did.
    pub fn open(&mut self, branch: &str, teammates: Vec<&'static str>) -> bool {
        if let Some(pull) = self
            .pulls
            .iter_mut()
            .find(|pull| pull.is_open && pull.branch == branch)
        {
            pull.teammates = teammates;
            return false;
        }
        let (branch, added) = (branch.to_owned(), Tokens::new());
        self.pulls.push(PullRequest {
            branch,
            teammates,
            is_open: true,
            added,
        });
        true
    }

    pub fn update_heads(&self, world: &World) {
        let open = self.pulls.iter().enumerate().filter(|(_, it)| it.is_open);
        let lines = open.map(|(index, it)| {
            format!(
                "update refs/pull/{}/head refs/heads/{}\\n",
                index + 1,
                it.branch
            )
        });
        let lines: String = lines.collect();
        if self.keeps_heads && !lines.is_empty() {
            world
                .step(&format!(
                    "printf '{lines}' | git -C $S/origin.git update-ref --stdin"
                ))
                .exits(0);
        }
    }

    /// Lists the tokens that `main` would have if the branch were merged. A conflict gives none.
    pub fn outcome(world: &World, branch: &str) -> Option<Tokens> {
        let merged = world.ask(&format!(
            "git -C $S/origin.git merge-tree --write-tree main {branch}"
        ));
        (merged.code == 0).then(|| world.tokens_on_remote(merged.stdout.trim()))
    }

    /// Lets a reviewer change a pull request. It is pushed only if `change` says that it worked.
    fn review(
        &mut self,
        world: &mut World,
        index: usize,
        change: impl FnOnce(&mut Forge, &mut World) -> bool,
    ) -> bool {
        let branch = self.pulls[index].branch.clone();
        let start = format!("cd $S/other; git fetch -q; git switch -qC review origin/{branch}");
        world.step(&start).exits(0);
        let has_worked = change(self, world);
        let push = if has_worked {
            "git push -qf origin"
        } else {
            "git rebase --abort || :"
        };
        world
            .step(&format!(
                "cd $S/other; {push} HEAD:{branch}; git switch -q main"
            ))
            .exits(0);
        has_worked
    }

    pub fn add(&mut self, world: &mut World, index: usize, place: Place) -> bool {
        self.review(world, index, |forge, world| {
            forge.pulls[index].added.insert(world.tokens.len());
            world.edit(Party::Colleague, place);
            true
        })
    }

    pub fn update(&mut self, world: &mut World, index: usize, how: &str) -> bool {
        let expected = Forge::outcome(world, &self.pulls[index].branch);
        self.review(world, index, |_, world| {
            let has_worked = world
                .step(&format!("cd $S/other; git {how} -q origin/main"))
                .code
                == 0;
            world.ask("git -C $S/other merge --abort");
            // A rebase loses what only a merge commit had, which is the reviewer's mistake.
            has_worked && expected == Some(world.tokens_of(Party::Colleague))
        })
    }

    /// Takes the commit of one token off the branch. With `amends`, its message stays on another edit.
    pub fn purge(&mut self, world: &mut World, index: usize, choice: usize, amends: bool) -> bool {
        self.review(world, index, |forge, world| {
            let pull = &mut forge.pulls[index];
            let before = world.tokens_of(Party::Colleague);
            let mut offered = Vec::from_iter(&before - &world.tokens_on_remote("main"));
            let is_its = |it: &usize| {
                pull.teammates
                    .iter()
                    .any(|name| world.tokens[*it].author == Some(Party::Teammate(name)))
            };
            offered.retain(|token| {
                world.tokens[*token].fate == Fate::Live
                    && (is_its(token) || pull.added.contains(token))
            });
            let Some(&number) = offered.get(choice % offered.len().max(1)) else {
                return false;
            };
            let mut script = format!(
                "cd $S/other; commit=$(git log --format=%H --grep '^edit-{number}$' origin/main..)
                git rebase -q --rebase-merges --onto $commit~ $commit"
            );
            let expected = &before - &Tokens::from([number]);
            if !offered
                .iter()
                .any(|token| *token != number && is_its(token))
                || world.step(&script).code != 0
                || world.tokens_of(Party::Colleague) != expected
            {
                return false;
            }
            if amends {
                let new = world.tokens.len();
                pull.added.insert(new);
                script = world.new_token(Party::Colleague, format!("x/new-{new}"), 0);
                world
                    .step(&format!(
                        "cd $S/other; {script}; git add -A; git commit -q --amend --no-edit"
                    ))
                    .exits(0);
            }
            world.tokens[number].fate = Fate::Erased;
            forge.purged.insert(number);
            true
        })
    }

    /// Merges a pull request, unless that conflicts or the method gives other files than a merge.
    pub fn merge(&mut self, world: &World, index: usize, method: &str, deletes: bool) -> bool {
        let branch = &self.pulls[index].branch;
        let merge = match method {
            "merge" => "git merge -q --no-ff $head",
            "squash" => "git merge -q --squash $head; save squash",
            _ => "git cherry-pick -x $(git rev-list --reverse --topo-order --no-merges ..$head)",
        };
        let has_merged = world
            .step(&format!(
                "cd $S/other; git pull -q; head=origin/{branch}; {merge}"
            ))
            .code
            == 0;
        if !has_merged || Forge::outcome(world, branch) != Some(world.tokens_of(Party::Colleague)) {
            world
                .step("cd $S/other; git cherry-pick --abort || :; git reset -q --hard origin/main")
                .exits(0);
            return false;
        }
        let delete = if deletes {
            format!(":{branch}")
        } else {
            String::new()
        };
        world
            .step(&format!("git -C $S/other push -q origin main {delete}"))
            .exits(0);
        self.pulls[index].is_open = false;
        true
    }
}

//! Notices a database that all teammates would share, since each gets a copy of the lead's `.env`.
//!
//! One teammate's migration would then break the others' tests. The line that parts them goes into
//! a file that is committed, so it never has the lead's user, password or a host that is not local.

use super::files::Project;

const SETTINGS_FILES: [&str; 5] = [
    ".env",
    ".env.local",
    ".env.development",
    ".env.test",
    ".envrc",
];
const SCHEMES: [&str; 6] = [
    "postgres",
    "mysql",
    "mariadb",
    "mongodb",
    "sqlserver",
    "mssql",
];
/// These variables have only the name of a database.
const NAME_VARIABLES: [&str; 7] = [
    "DB_DATABASE",
    "DB_NAME",
    "DATABASE_NAME",
    "POSTGRES_DB",
    "PGDATABASE",
    "MYSQL_DATABASE",
    "MONGO_DB",
];
const LOCAL_HOSTS: [&str; 3] = ["", "localhost", "127.0.0.1"];

/// A database of the lead's, and the variable that would give each teammate another.
pub struct SharedDatabase {
    pub file: &'static str,
    pub variable: String,
    pub template: String,
}

impl SharedDatabase {
    /// Returns the line for `[env]`.
    pub fn line(&self) -> String {
        format!(
            "{} = {}",
            self.variable,
            toml::Value::from(self.template.as_str())
        )
    }
}

pub fn find(project: &Project) -> Option<SharedDatabase> {
    let in_settings = SETTINGS_FILES
        .into_iter()
        .find_map(|file| in_settings(project, file));
    in_settings.or_else(|| of_rails(project))
}

fn in_settings(project: &Project, file: &'static str) -> Option<SharedDatabase> {
    let source = project.read(file);
    let pairs = source.lines().filter_map(|line| {
        let (variable, value) = line.trim().trim_start_matches("export ").split_once('=')?;
        let is_name = variable
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || character == '_');
        let value = value.split(" #").next().unwrap_or_default();
        is_name.then_some((variable, value.trim().trim_matches(['"', '\''])))
    });
    let pairs: Vec<(&str, &str)> = pairs.collect();
    // Each worktree has its own file for SQLite.
    if pairs.contains(&("DB_CONNECTION", "sqlite")) {
        return None;
    }
    pairs.into_iter().find_map(|(variable, value)| {
        let template = if NAME_VARIABLES.contains(&variable) {
            name_template(value)?
        } else {
            url_template(value)?
        };
        let variable = variable.to_owned();
        Some(SharedDatabase {
            file,
            variable,
            template,
        })
    })
}

fn name_template(name: &str) -> Option<String> {
    let is_plain = !name.is_empty()
        && name
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || "_-".contains(character));
    is_plain.then(|| format!("{name}_{{name}}"))
}

fn url_template(url: &str) -> Option<String> {
    let (scheme, rest) = url.split_once("://")?;
    if !SCHEMES.iter().any(|known| scheme.starts_with(known)) {
        return None;
    }
    let (login, place) = match rest.rsplit_once('@') {
        Some((_, place)) => ("USER:PASSWORD@", place),
        None => ("", rest),
    };
    let (server, path) = place.split_once('/')?;
    let is_local = LOCAL_HOSTS.contains(&server.split(':').next()?);
    let server = if is_local { server } else { "HOST" };
    Some(format!(
        "{scheme}://{login}{server}/{}",
        name_template(path.split('?').next()?)?
    ))
}

/// Rails lays `DATABASE_URL` over its `database.yml`, and keeps the user and the host from there.
fn of_rails(project: &Project) -> Option<SharedDatabase> {
    let file = "config/database.yml";
    let source = project.read(file);
    let value_of = |key: &str| {
        source
            .lines()
            .find_map(|line| Some(line.trim().strip_prefix(key)?.trim()))
    };
    let adapter = value_of("adapter:")
        .filter(|adapter| ["postgresql", "mysql2", "trilogy"].contains(adapter))?;
    Some(SharedDatabase {
        file,
        variable: "DATABASE_URL".into(),
        template: format!("{adapter}:///{}", name_template(value_of("database:")?)?),
    })
}

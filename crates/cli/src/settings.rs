//! Settings from a RON file. In order of precedence: a flag, its environment variable, the file,
//! and the default.
//!
//! The file's values become the flags' defaults, so each value goes through its flag's own parser.

use std::{collections::BTreeMap, env, ffi::OsString, fmt, fs, path::PathBuf};

use anyhow::{Context, Result, anyhow};
use clap::{Arg, Command, CommandFactory, FromArgMatches};
use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, Visitor};

use crate::args::Cli;

const DEFAULT_FILE: &str = "cellmesh.ron";

type Settings = BTreeMap<String, Vec<String>>;

/// Parses the command line, with defaults from the settings file. Exits, as clap does, if the
/// command line itself is wrong.
pub(crate) fn parse() -> Result<Cli> {
    let command = Cli::command();
    let flags = Flags::of(&Cli::command());
    let settings = match file(&command) {
        Some(file) => {
            let text = fs::read_to_string(&file)
                .with_context(|| format!("cannot read {}", file.display()))?;
            let read =
                ron::Options::default().from_str_seed(text.trim_start_matches('\u{feff}'), &flags);
            read.map_err(|error| {
                anyhow!(
                    "{}, line {}: {}",
                    file.display(),
                    error.span.end.line,
                    error.code
                )
            })?
        }
        None => Settings::new(),
    };

    let matches = with_defaults(command, &settings)
        .try_get_matches()
        .or_else(|error| match flags.bad_variable() {
            Some(fault) if error.use_stderr() => Err(fault),
            _ => error.exit(),
        })?;
    Ok(Cli::from_arg_matches(&matches)?)
}

fn file(command: &Command) -> Option<PathBuf> {
    let mut arguments =
        env::args_os().skip_while(|it| !it.to_string_lossy().starts_with("--config"));
    let flag =
        arguments.next().and_then(
            |flag| match flag.to_string_lossy().strip_prefix("--config=") {
                Some(file) => Some(OsString::from(file)),
                None => arguments.next(),
            },
        );
    let variable = || {
        command
            .get_arguments()
            .filter_map(Arg::get_env)
            .find_map(env::var_os)
    };
    flag.or_else(variable)
        .map(PathBuf::from)
        .or(Some(DEFAULT_FILE.into()).filter(|it: &PathBuf| it.exists()))
}

fn with_defaults(command: Command, settings: &Settings) -> Command {
    let command = command.mut_args(|arg| {
        if arg.get_env().is_none() {
            return arg;
        }
        match settings.get(arg.get_id().as_str()) {
            Some(values) => arg
                .required(false)
                .hide_default_value(true)
                .default_values(values.clone()),
            None => arg,
        }
    });
    command.mut_subcommands(|subcommand| with_defaults(subcommand, settings))
}

/// The flags that have an environment variable, by their keys in the settings file.
struct Flags(BTreeMap<String, Arg>);

impl Flags {
    fn of(command: &Command) -> Self {
        let inner = command
            .get_subcommands()
            .flat_map(|subcommand| Self::of(subcommand).0);
        let own = command
            .get_arguments()
            .filter(|arg| arg.get_env().is_some() && arg.get_id() != "config");
        Self(
            inner
                .chain(own.map(|arg| (arg.get_id().to_string(), arg.clone())))
                .collect(),
        )
    }

    /// An error for the first environment variable with a bad value. clap would blame the flag,
    /// which nobody has typed.
    fn bad_variable(&self) -> Option<anyhow::Error> {
        self.0.values().find_map(|arg| {
            let variable = arg.get_env()?;
            let fault = check(arg, &env::var(variable).ok()?).err()?;
            Some(anyhow!("the variable {} {fault}", variable.display()))
        })
    }
}

fn check(arg: &Arg, value: &str) -> Result<(), String> {
    let alone = Arg::new("value").value_parser(arg.get_value_parser().clone());
    let parsed = Command::new("setting")
        .arg(alone)
        .try_get_matches_from(["setting", "--", value]);
    parsed.map(drop).map_err(|error| {
        let choices = Vec::from_iter(
            arg.get_value_parser()
                .possible_values()
                .into_iter()
                .flatten(),
        );
        let choices = Vec::from_iter(choices.iter().map(|choice| choice.get_name())).join(" or ");
        let reason = std::error::Error::source(&error)
            .map_or_else(|| format!("expected {choices}"), ToString::to_string);
        format!("cannot be `{value}`: {reason}")
    })
}

impl<'de> DeserializeSeed<'de> for &Flags {
    type Value = Settings;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Settings, D::Error> {
        deserializer.deserialize_struct("", &[], self)
    }
}

impl<'de> Visitor<'de> for &Flags {
    type Value = Settings;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("settings, such as (port: 7700)")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Settings, A::Error> {
        let mut settings = Settings::new();
        while let Some(key) = entries.next_key::<String>()? {
            let Some(arg) = self.0.get(&key) else {
                let nearest = self
                    .0
                    .keys()
                    .min_by_key(|known| strsim::damerau_levenshtein(known, &key));
                return Err(A::Error::custom(format!(
                    "there is no setting `{key}`; the nearest is `{}`",
                    nearest.map_or("", |it| it)
                )));
            };
            let values = entries.next_value_seed(Setting(arg))?;
            if settings.insert(key.clone(), values).is_some() {
                return Err(A::Error::custom(format!("`{key}` is set twice")));
            }
        }
        Ok(settings)
    }
}

/// Checks a value during deserialization, so that an error has the value's line number.
struct Setting<'a>(&'a Arg);

impl<'de> DeserializeSeed<'de> for Setting<'_> {
    type Value = Vec<String>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Vec<String>, D::Error> {
        let fault = |fault: &str| D::Error::custom(format!("`{}` {fault}", self.0.get_id()));
        let values = texts(
            ron::Value::deserialize(deserializer)?,
            self.0.get_value_delimiter().is_some(),
        );
        let values =
            values.ok_or_else(|| fault("takes a number, true, false, or text in quotes"))?;
        values
            .iter()
            .try_for_each(|value| check(self.0, value))
            .map_err(|reason| fault(&reason))?;
        Ok(values)
    }
}

fn texts(value: ron::Value, takes_list: bool) -> Option<Vec<String>> {
    Some(match value {
        ron::Value::Bool(value) => vec![value.to_string()],
        ron::Value::Number(value) => vec![value.into_f64().to_string()],
        ron::Value::String(text) => vec![text],
        ron::Value::Seq(items) if takes_list => items
            .into_iter()
            .map(|item| texts(item, false))
            .collect::<Option<Vec<_>>>()?
            .concat(),
        _ => return None,
    })
}

//! The commands of `cellmesh ctl`.

use std::path::PathBuf;

use cellmesh_mesh::Secret;
use clap::{Args, Subcommand, value_parser};

#[derive(Args)]
pub(crate) struct Ctl {
    #[command(flatten)]
    pub(crate) remote: Remote,
    #[command(subcommand)]
    pub(crate) command: CtlCommand,
}

#[derive(Args)]
pub(crate) struct Remote {
    /// The admin port of any pod
    #[arg(
        long,
        env = "CELLMESH_ADMIN",
        value_name = "URL",
        default_value = "http://127.0.0.1:7702",
        global = true
    )]
    pub(crate) admin: reqwest::Url,
    /// The CA that signed the admin port's certificate, in PEM [default: whatever the system
    /// trusts]
    #[arg(long, env = "CELLMESH_ADMIN_CA", value_name = "FILE", global = true)]
    pub(crate) admin_ca: Option<PathBuf>,
    /// An operator's token. A flag shows in the list of processes, and the variable does not
    #[arg(
        long,
        visible_alias = "token",
        env = "CELLMESH_ADMIN_TOKEN",
        value_name = "TOKEN",
        hide_env_values = true,
        global = true
    )]
    pub(crate) admin_token: Option<Secret>,
    /// A file that holds the token, instead of --admin-token
    #[arg(
        long,
        env = "CELLMESH_TOKEN_FILE",
        value_name = "FILE",
        default_value = ".cellmesh/admin-token",
        global = true
    )]
    pub(crate) token_file: PathBuf,
    /// Print the answer as JSON
    #[arg(long, global = true)]
    pub(crate) json: bool,
}

#[derive(Subcommand)]
pub(crate) enum CtlCommand {
    /// List the pods
    Pods,
    /// List the shards, and who runs each
    Shards,
    /// List the players who are connected, or search among all
    Players {
        /// The start of a player's name, or an account. Of those who are connected, also any part of the
        /// login name, the ids, the subject, the address or the region
        search: Option<String>,
        /// The most rows to list, up to 1,000
        #[arg(long, value_name = "N", default_value_t = 100)]
        limit: u32,
    },
    /// Print one player's entities, identities, ban and recent events, and what operators did, as JSON
    Player {
        /// The account's 32 hex digits, from `players`
        account: String,
        /// Show only the events of this name
        #[arg(long, value_name = "NAME")]
        event: Option<String>,
    },
    /// Print one entity's state as JSON, without waking it
    Entity {
        /// The entity: its id of 32 hex digits, a service's kind, or KIND:NAME
        entity: String,
    },
    #[command(flatten)]
    Observe(Observe),
    /// Move a shard to another pod, where balancing leaves it for ten minutes
    Move {
        /// The shard, such as cell/meadow or base/7
        shard: String,
        /// The target pod [default: the least loaded other one]
        #[arg(long, value_name = "POD")]
        to: Option<String>,
    },
    /// Have a pod give its shards or its players away, and take no more
    Drain {
        /// The pod, as `pods` names it
        pod: String,
        /// Let the pod take work again
        #[arg(long)]
        undo: bool,
    },
    /// Log a player out
    Kick {
        /// The account, as `players` shows it
        account: String,
        /// What the player is told
        #[arg(
            long,
            value_name = "TEXT",
            default_value = "",
            hide_default_value = true
        )]
        reason: String,
    },
    /// Log out an account or an IP address, and keep it out
    Ban {
        /// An account's 32 hex digits, or an address
        target: String,
        /// What the player is told
        #[arg(
            long,
            value_name = "TEXT",
            default_value = "",
            hide_default_value = true
        )]
        reason: String,
        /// How long the ban lasts, such as 90s, 30m, 12h or 7d [default: for ever]
        #[arg(long = "for", value_name = "TIME", value_parser = seconds)]
        seconds: Option<u64>,
        /// Replace a ban that would last longer
        #[arg(long)]
        shorten: bool,
    },
    /// Lift a ban
    Unban {
        /// The account or address, as `bans` shows it
        target: String,
    },
    /// List the active bans
    Bans,
    /// Show a notice to every player who is connected
    Broadcast {
        /// The notice, up to 1,000 characters
        text: String,
    },
    /// List the game's admin calls
    Calls,
    /// Make one of the game's admin calls, and print its reply
    Call {
        /// The entity: its id of 32 hex digits, a service's kind, or KIND:NAME
        entity: String,
        /// The call's name, as `calls` shows it
        name: String,
        /// The arguments as JSON, such as '{"gold": 100}'
        #[arg(default_value = "{}", value_parser = json)]
        args: serde_json::Value,
        /// The idempotency key. A call with a used key does not run again, and gets the first
        /// call's answer [default: a new key, or the key of an equal, unanswered call from this
        /// machine]
        #[arg(long, value_name = "TEXT")]
        key: Option<String>,
    },
    /// List what operators have changed, newest first
    Audit {
        /// The most rows to list, up to 1,000
        #[arg(long, value_name = "N", default_value_t = 100)]
        limit: u32,
        /// Only entries below this number
        #[arg(long, value_name = "NUMBER")]
        before: Option<u64>,
    },
    /// Give people and services tokens of their own
    #[command(subcommand)]
    Tokens(CtlTokens),
    /// Make and export gift codes
    #[command(subcommand)]
    Gifts(CtlGifts),
    /// Export or erase an account with all its data
    #[command(subcommand)]
    Account(CtlAccount),
    /// Print active accounts and counts of events, by day
    Stats {
        /// How many days to print, up to 365
        #[arg(long, value_name = "N", default_value_t = 7)]
        days: u32,
    },
    /// Print a link that opens the console and signs in
    Console,
    /// Change a running world's tables
    #[command(subcommand)]
    Tables(CtlTables),
    /// Write a whole world to a new file. A running world is exported as SQL has it, with all
    /// commits
    Export(Archive),
    /// Fill a new database from an exported file
    Import(Archive),
}

#[derive(Subcommand)]
pub(crate) enum Observe {
    /// Trace all that one player does, whatever the sampler says, and print the links
    Trace {
        /// A player's name or account, or the avatar or the login name of one who is connected
        player: String,
        /// How long to trace, up to 1h
        #[arg(long = "for", value_name = "TIME", value_parser = seconds, default_value = "5m")]
        seconds: u64,
    },
    /// Print an entity's calls, refusals, changes and log lines as they happen
    Tail {
        /// The entity: its id of 32 hex digits, a service's kind, or KIND:NAME
        entity: String,
        /// How long to follow it, up to 1h
        #[arg(long = "for", value_name = "TIME", value_parser = seconds, default_value = "1h")]
        seconds: u64,
    },
    /// Record a space or the whole world, for a test to replay
    Record {
        /// The new file
        file: PathBuf,
        /// The space or the match, as `shards` names it [default: all shards]
        #[arg(long, value_name = "NAME")]
        space: Option<String>,
        /// How long to record, up to 1h
        #[arg(long = "for", value_name = "TIME", value_parser = seconds, default_value = "1m")]
        seconds: u64,
        /// Stop before the file is larger
        #[arg(long, value_name = "MIB", default_value_t = RECORDING_MIB, value_parser = value_parser!(u16).range(1..=4096))]
        max_mib: u16,
    },
}

pub(crate) const RECORDING_MIB: u16 = 64;

#[derive(Subcommand)]
pub(crate) enum CtlTokens {
    /// Make a token, and print it this once
    Create {
        /// What the audit log calls the token's holder
        name: String,
        /// What the token allows: read, operate, observe, or call:NAME for one admin call; with commas
        /// between them
        #[arg(long, value_name = "SCOPE", value_delimiter = ',', required = true)]
        scopes: Vec<String>,
    },
    /// List the tokens
    List,
    /// Revoke a token at once
    Revoke {
        /// The token's name, as `list` shows it
        name: String,
    },
}

#[derive(Subcommand)]
pub(crate) enum CtlGifts {
    /// Make a batch of codes
    Create {
        /// The batch's name, for `list` and `export`
        name: String,
        /// What each code pays, such as '{"gold": 100}'
        #[arg(value_parser = json)]
        reward: serde_json::Value,
        /// Make this many random codes, up to 100,000
        #[arg(
            long,
            value_name = "N",
            required_unless_present = "code",
            conflicts_with = "code"
        )]
        count: Option<u32>,
        /// Make just this code, instead of random ones
        #[arg(long, value_name = "TEXT")]
        code: Option<String>,
        /// How many accounts may redeem one code
        #[arg(long, value_name = "N", default_value_t = 1)]
        per_code: u32,
        /// How many of the codes one account may redeem
        #[arg(long, value_name = "N", default_value_t = 1)]
        per_player: u32,
        /// When the codes expire, such as 2031-03-01T09:00:00Z [default: never]
        #[arg(long, value_name = "TIME")]
        expires: Option<String>,
    },
    /// List the batches, newest first
    List,
    /// Print a batch's codes as CSV, each with how often it has been used
    Export {
        /// The batch's name, as `list` shows it
        name: String,
    },
    /// Void a batch's codes at once
    Expire {
        /// The batch's name, as `list` shows it
        name: String,
    },
}

#[derive(Subcommand)]
pub(crate) enum CtlAccount {
    /// Print an account, the entities that it owns, and all other data kept about it, as JSON
    Export {
        /// The account, as `players` shows it
        account: String,
    },
    /// Permanently delete an account, the entities that it owns, and all other data kept about it
    Erase {
        /// The account, as `players` shows it
        account: String,
        /// Confirm the erasure, which cannot be undone
        #[arg(long, required = true)]
        yes: bool,
    },
}

#[derive(Subcommand)]
pub(crate) enum CtlTables {
    /// Print the live tables as JSON, with up to 1,000 rows of each
    Show,
    /// Check a folder's tables, and put all of them in place or none
    Push {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Only show what would change
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(Args)]
pub(crate) struct Archive {
    /// The world's file
    pub(crate) file: PathBuf,
    /// The folder of `cellmesh dev`, in place of a URL
    #[arg(long, value_name = "DIR")]
    pub(crate) data: Option<PathBuf>,
    /// The database's URL, as for `cellmesh persistence`
    #[arg(
        long,
        env = "CELLMESH_DATABASE_URL",
        value_name = "URL",
        hide_env_values = true
    )]
    pub(crate) database_url: Option<String>,
}

fn json(text: &str) -> serde_json::Result<serde_json::Value> {
    serde_json::from_str(text)
}

fn seconds(text: &str) -> Result<u64, &'static str> {
    let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 24 * 3600)];
    let read = |(unit, seconds): (char, u64)| {
        text.strip_suffix(unit)?
            .parse::<u64>()
            .ok()?
            .checked_mul(seconds)
    };
    units
        .into_iter()
        .find_map(read)
        .ok_or("expected a number with s, m, h or d, such as 12h")
}

//! Reading the members' keys, and the form in which a member writes its own.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use cellmesh_proto::{MemberId, mesh::Member};
use etcd_client::{Client, EventType, GetOptions, KeyValue, WatchOptions, WatchStream};
use prost::Message;

use super::{explain, with_timeout};
use crate::{SIGNATURE_BYTES, Signer};

/// The protobuf tag and length of the signature's field. Appending the signature as a field keeps
/// the announcement a valid `Member`.
const SIGNATURE_HEAD: [u8; 2] = [15 << 3 | 2, SIGNATURE_BYTES as u8];

pub(super) fn key_of(prefix: &str, member: MemberId) -> String {
    format!("{prefix}{:016x}", member.0)
}

/// The key and the value with which a member announces itself.
pub fn announcement(prefix: &str, member: &Member, signer: &Signer) -> (String, Vec<u8>) {
    let key = key_of(prefix, MemberId(member.id));
    let mut value = member.encode_to_vec();
    if signer.is_keyed() {
        value.extend([&SIGNATURE_HEAD[..], &signer.sign(&key, &value)].concat());
    }
    (key, value)
}

/// The members under a prefix, kept up to date by listing once and watching from that revision.
pub struct Follower {
    client: Client,
    prefix: String,
    signer: Signer,
    /// The keys whose values are unsigned or undecodable, so that each is logged only once.
    unsigned_keys: HashSet<Vec<u8>>,
    /// The members by key, each with the revision that created the key, which gives the order of
    /// joining.
    members: HashMap<Vec<u8>, (i64, Member)>,
    revision: i64,
    watch: Option<WatchStream>,
}

impl Follower {
    /// Lists the members.
    pub async fn list(mut client: Client, prefix: &str, signer: Signer) -> Result<Self> {
        let listing =
            with_timeout(client.get(prefix, Some(GetOptions::new().with_prefix()))).await?;
        let revision = listing.header().map_or(0, |header| header.revision());
        let mut follower = Self {
            client,
            prefix: prefix.to_owned(),
            signer,
            unsigned_keys: HashSet::new(),
            members: HashMap::new(),
            revision,
            watch: None,
        };
        for pair in listing.kvs() {
            follower.put(pair);
        }
        Ok(follower)
    }

    /// The members, in the order of joining.
    pub fn members(&self) -> Vec<Member> {
        let mut members: Vec<_> = self.members.values().collect();
        members.sort_by_key(|(joined, _)| *joined);
        members
            .into_iter()
            .map(|(_, member)| member.clone())
            .collect()
    }

    /// Waits for the next changes since the listing, and lists again if etcd has compacted them
    /// away.
    pub async fn changed(&mut self) -> Result<()> {
        let watch = match &mut self.watch {
            Some(watch) => watch,
            None => {
                let options = WatchOptions::new()
                    .with_prefix()
                    .with_start_revision(self.revision + 1);
                self.watch.insert(
                    with_timeout(self.client.watch(self.prefix.as_str(), Some(options))).await?,
                )
            }
        };

        let response = watch
            .message()
            .await
            .map_err(explain)?
            .context("it ended the watch")?;
        if response.canceled() || response.compact_revision() > 0 {
            *self = Self::list(self.client.clone(), &self.prefix, self.signer.clone()).await?;
        }
        for event in response.events() {
            match (event.event_type(), event.kv()) {
                (EventType::Put, Some(pair)) => self.put(pair),
                (EventType::Delete, Some(pair)) => {
                    self.members.remove(pair.key());
                    self.unsigned_keys.remove(pair.key());
                }
                (_, None) => {}
            }
        }
        Ok(())
    }

    fn put(&mut self, pair: &KeyValue) {
        let value = pair.value();
        let key = String::from_utf8_lossy(pair.key());
        let (signed, trailer) = value.split_at(
            value
                .len()
                .saturating_sub(SIGNATURE_HEAD.len() + SIGNATURE_BYTES),
        );
        let is_signed = self.signer.accepts(
            &key,
            signed,
            trailer.strip_prefix(&SIGNATURE_HEAD).unwrap_or_default(),
        );

        let complaint = match Member::decode(value) {
            Ok(member) if is_signed => {
                self.members
                    .insert(pair.key().to_vec(), (pair.create_revision(), member));
                return;
            }
            Ok(member) => format!(
                "a member lacks this mesh's secret; ignored: {}",
                member.name
            ),
            Err(error) => format!("not a member; ignored: {error}"),
        };
        self.members.remove(pair.key());
        let is_new = self.unsigned_keys.insert(pair.key().to_vec());
        if is_new {
            tracing::warn!(%key, "{complaint}");
        }
    }
}

//! Everything that a game stores or sends by name, so that two versions of the game can be
//! compared.

use std::collections::{BTreeMap, BTreeSet};

use cellmesh_proto::{
    client::Shape,
    shard::{Declaration, declaration::Sort},
};

use super::{Blueprint, Layout};
use crate::{
    data::Shapes,
    message::{LinkedClientCall, Topic},
    shard::Scope,
};

fn declare(sort: Sort, owner: &str, name: &str, shape: Option<Shape>) -> Declaration {
    Declaration {
        sort: sort.into(),
        owner: owner.to_owned(),
        name: name.to_owned(),
        shape,
        ..Declaration::default()
    }
}

/// The crate that a path belongs to. Each module of `cellmesh` counts as a crate of its own,
/// because a game plugs in only some of them.
fn origin(path: &str) -> &str {
    let depth = usize::from(path.starts_with("cellmesh::"));
    path.match_indices("::")
        .nth(depth)
        .map_or(path, |(end, _)| &path[..end])
}

impl Blueprint {
    pub(super) fn declarations(&self) -> Vec<Declaration> {
        let mut all = Vec::new();
        for space in &self.spaces {
            all.push(declare(Sort::Space, "", &space.name, None));
        }
        for shared in self.shared.iter() {
            all.push(declare(
                Sort::Resource,
                "",
                &shared.name,
                Some((shared.spec.shape)()),
            ));
        }
        if let Some(gift) = &self.gift {
            all.push(declare(Sort::Gift, "", "reward", Some(gift.shape.clone())));
        }
        for kind in &self.kinds {
            all.push(Declaration {
                is_service: kind.is_service,
                ..declare(Sort::Kind, "", kind.name, None)
            });
            for (layout, part) in kind.layouts.iter().zip(["base", "cell"]) {
                layout.declare(&format!("{}.{part}", kind.name), &mut all);
            }
        }
        all.extend(self.client_calls().map(|call| Declaration {
            for_clients: true,
            ..declare(Sort::ClientCall, "", call.name, Some((call.shape)()))
        }));
        all
    }

    /// The client calls of each crate that has a function or a call in this game. Other crates are
    /// left out, because one program may link several games.
    fn client_calls(&self) -> impl Iterator<Item = &'static LinkedClientCall> {
        let layouts = self.kinds.iter().flat_map(|kind| &kind.layouts);
        let calls = layouts.flat_map(|layout| {
            layout
                .messages
                .iter()
                .flat_map(|((topic, name), _)| layout.handlers(*topic, name))
        });
        let paths = calls
            .map(|call| call.message_path)
            .chain(self.functions.iter().map(|function| function.path));
        let used = BTreeSet::from_iter(paths.map(origin));
        let linked =
            inventory::iter::<LinkedClientCall>().filter(|call| used.contains(origin(call.module)));
        BTreeMap::from_iter(linked.map(|call| ((call.name, call.module), call))).into_values()
    }
}

impl Layout {
    fn declare(&self, owner: &str, all: &mut Vec<Declaration>) {
        for component in &self.components {
            for field in component.fields {
                let stored = |name: &str, shape: Shape| Declaration {
                    persisted: field.persist,
                    ..declare(
                        Sort::Field,
                        owner,
                        &format!("{}.{name}", component.name),
                        Some(shape),
                    )
                };
                all.push(Declaration {
                    for_clients: field.scope != Scope::NOBODY,
                    ..stored(field.name, (field.shape)())
                });
                for former in field.former {
                    all.push(stored(former.name, (former.shape)(&mut Shapes::default())));
                }
            }
        }
        for ((topic, name), [args, reply]) in &self.messages {
            let for_clients =
                *topic == Topic::Call && self.exposed.iter().any(|(exposed, _)| exposed == name);
            let sort = if *topic == Topic::Call {
                Sort::Call
            } else {
                Sort::Event
            };
            let for_operators = self.handlers(*topic, name).any(|handler| handler.admin);
            all.push(Declaration {
                for_clients,
                for_operators,
                ..declare(sort, owner, name, Some(args()))
            });
            if sort == Sort::Call {
                all.push(declare(Sort::Reply, owner, name, Some(reply())));
            }
        }
    }
}

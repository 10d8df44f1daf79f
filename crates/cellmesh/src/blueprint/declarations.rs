//! All that a game stores or sends by name, so that two versions of it can be compared.

use cellmesh_proto::{
    client::Shape,
    shard::{Declaration, declaration::Sort},
};

use super::{Blueprint, Layout};
use crate::{component::Scope, data::Shapes, message::Topic};

fn declare(sort: Sort, owner: &str, name: &str, shape: Option<Shape>) -> Declaration {
    Declaration { sort: sort.into(), owner: owner.to_owned(), name: name.to_owned(), shape, ..Declaration::default() }
}

impl Blueprint {
    pub(super) fn declarations(&self) -> Vec<Declaration> {
        let mut all = Vec::from_iter(self.spaces.iter().map(|space| declare(Sort::Space, "", &space.name, None)));
        all.extend(self.shared.0.iter().map(|(name, spec, _)| declare(Sort::Resource, "", name, Some((spec.shape)()))));
        for kind in &self.kinds {
            all.push(declare(Sort::Kind, "", kind.name, None));
            for (layout, part) in kind.layouts.iter().zip(["base", "cell"]) {
                layout.declare(&format!("{}.{part}", kind.name), &mut all);
            }
        }
        all
    }
}

impl Layout {
    fn declare(&self, owner: &str, all: &mut Vec<Declaration>) {
        for (component, field) in self.components.iter().flat_map(|it| it.fields.iter().map(|field| (it.name, field))) {
            let stored = |name: &str, shape: Shape| Declaration {
                persisted: field.persist,
                ..declare(Sort::Field, owner, &format!("{component}.{name}"), Some(shape))
            };
            all.push(Declaration { for_clients: field.scope != Scope::NOBODY, ..stored(field.name, (field.shape)()) });
            all.extend(field.former.iter().map(|former| stored(former.name, (former.shape)(&mut Shapes::default()))));
        }
        for ((topic, name), [args, reply]) in &self.messages {
            let for_clients = *topic == Topic::Call && self.exposed.iter().any(|(exposed, _)| exposed == name);
            let sort = if *topic == Topic::Call { Sort::Call } else { Sort::Event };
            all.push(Declaration { for_clients, ..declare(sort, owner, name, Some(args())) });
            all.extend((sort == Sort::Call).then(|| declare(Sort::Reply, owner, name, Some(reply()))));
        }
    }
}

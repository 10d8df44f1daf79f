//! Compares the manifests of two versions of a game, to tell whether one can replace the other.

use std::{collections::BTreeMap, fmt};

use cellmesh_proto::{
    client::Shape,
    shard::{Declaration, Manifest, declaration::Sort},
};

/// How much a difference matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The new version cannot read what the old one stores or sends.
    Breaks,
    /// The upgrade works, but may lose data or calls, or rule out a rollback.
    Warning,
    /// The difference is harmless.
    Safe,
}

/// One difference between two versions.
#[derive(Debug)]
pub struct Finding {
    /// How much the difference matters.
    pub severity: Severity,
    /// Whether the difference is in stored state rather than in messages.
    pub(crate) is_stored: bool,
    /// The new type holds a strict subset of the old type's values, as when a widening is rolled
    /// back.
    pub(crate) narrows: bool,
    text: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Lists all differences between two versions, the most severe first.
pub fn compare(old: &Manifest, new: &Manifest) -> Vec<Finding> {
    if old.game != new.game {
        let text = format!(
            "the game's name was `{}` and is `{}`, and a world keeps its first",
            old.game, new.game
        );
        return vec![Finding {
            severity: Severity::Breaks,
            is_stored: true,
            narrows: false,
            text,
        }];
    }

    // Pair each old declaration with the new one of the same owner, sort and name.
    let mut pairs = BTreeMap::<_, [Option<&Declaration>; 2]>::new();
    for (side, manifest) in [old, new].into_iter().enumerate() {
        for it in &manifest.declarations {
            pairs.entry((&it.owner, it.sort(), &it.name)).or_default()[side] = Some(it);
        }
    }

    // A kind that was added or removed is reported once, not once for each of its members.
    let in_both = |owner: &str| {
        let kind = owner.rsplit_once('.').map(|(kind, _)| kind.to_owned());
        kind.is_none_or(|kind| {
            pairs[&(&String::new(), Sort::Kind, &kind)]
                .iter()
                .all(Option::is_some)
        })
    };

    let mut findings = Vec::new();
    for ((owner, sort, name), pair) in pairs.iter().filter(|((owner, ..), _)| in_both(owner)) {
        let noun = match sort {
            Sort::Reply => "reply to".to_owned(),
            _ => sort
                .as_str_name()
                .trim_start_matches("SORT_")
                .to_lowercase()
                .replace('_', " "),
        };
        let subject = format!(
            "the {noun} `{name}`{}{owner}",
            if owner.is_empty() { "" } else { " of " }
        );
        let is_stored = matches!(sort, Sort::Field | Sort::Resource);

        let [before, after] = pair.map(|pair| pair?.shape.as_ref());
        let narrows = before
            .zip(after)
            .is_some_and(|(old, new)| mismatch(old, new).is_some() && mismatch(new, old).is_none());
        let finding = |(severity, what)| Finding {
            severity,
            is_stored,
            narrows,
            text: format!("{subject} {what}"),
        };

        match *pair {
            // The server writes a client call and older clients read it, so the check is reversed.
            [Some(_), Some(_)] if *sort == Sort::ClientCall => {
                let mismatch = before.zip(after).and_then(|(old, new)| mismatch(new, old));
                let warn = |mismatch| {
                    (
                        Severity::Warning,
                        format!("may hold what older clients cannot read: {mismatch}"),
                    )
                };
                findings.extend(mismatch.map(warn).map(finding));
            }
            [Some(old), Some(new)] => findings.extend(changes(old, new).into_iter().map(finding)),
            _ if *sort == Sort::Reply => {}
            [Some(old), None] => {
                findings.push(finding((Severity::Warning, removal(old).to_owned())))
            }
            _ => findings.push(finding((Severity::Safe, "is new".to_owned()))),
        }
    }

    findings.sort_by_key(|finding| finding.severity);
    findings
}

fn removal(old: &Declaration) -> &'static str {
    match old.sort() {
        Sort::Kind => "is gone. Its entities are kept for a rollback, and do not run",
        Sort::Space => {
            "is gone. Its players are sent out of it, and the rest is kept for a rollback"
        }
        Sort::ClientCall => "is gone, and older clients may wait for it",
        Sort::Call | Sort::Event => {
            "is not handled any more. Its timers are kept for a rollback; if it was renamed, add #[was]"
        }
        _ => "is gone. Its values are kept for a rollback; if it was renamed, add #[was]",
    }
}

fn changes(old: &Declaration, new: &Declaration) -> Vec<(Severity, String)> {
    let mut changes = Vec::new();
    if let Some((before, after)) = old.shape.as_ref().zip(new.shape.as_ref()) {
        if let Some(mismatch) = mismatch(before, after) {
            changes.push((
                Severity::Breaks,
                format!("has changed its type: {mismatch}. Use a new field with #[migrate]"),
            ));
        } else if let Some(mismatch) = mismatch(after, before) {
            changes.push((
                Severity::Warning,
                format!("may hold what the old version cannot read: {mismatch}"),
            ));
        }
        let gone = lost_member(before, after)
            .map(|path| format!("has lost `{path}`; if that was renamed, add #[was]"));
        changes.extend(gone.map(|text| (Severity::Warning, text)));
    }

    if old.persisted && !new.persisted {
        changes.push((
            Severity::Warning,
            "is not persisted any more, so a logout erases it".to_owned(),
        ));
    }
    if old.for_clients && !new.for_clients {
        changes.push((
            Severity::Warning,
            "is closed to clients, which older ones may miss".to_owned(),
        ));
    }
    changes
}

fn members(shape: &Shape) -> impl Iterator<Item = (&str, &Shape)> {
    shape
        .members
        .iter()
        .filter_map(|member| Some((member.name.as_str(), member.shape.as_ref()?)))
}

fn member<'a>(shape: &'a Shape, name: &str) -> Option<&'a Shape> {
    members(shape)
        .find(|(own, _)| *own == name)
        .map(|(_, shape)| shape)
}

/// For an integer type: whether it is signed, and its number of bits without the sign.
fn integer(r#type: &str) -> Option<(bool, u32)> {
    let is_signed = r#type.starts_with('i');
    let bits = r#type.strip_prefix(['i', 'u'])?.parse::<u32>().ok()?;
    Some((is_signed, bits - u32::from(is_signed)))
}

/// Explains why some value of the type `written` cannot be read as `read`. `None` if all can.
fn mismatch(written: &Shape, read: &Shape) -> Option<String> {
    let from = written.r#type.as_str();
    let to = read.r#type.as_str();
    let fits = match (from, to, integer(from), integer(to)) {
        (.., Some(from), Some(to)) => from.0 <= to.0 && from.1 <= to.1,
        (_, "f32" | "f64", Some((_, bits)), _) => bits < 128,
        (_, "unit", ..) | ("f32" | "f64", "f32" | "f64", ..) | ("unit", "option", ..) => true,
        _ if from == to => {
            return members(written).find_map(|(name, written)| match member(read, name) {
                Some(read) if matches!(from, "struct" | "enum") => {
                    Some(format!("in `{name}`, {}", mismatch(written, read)?))
                }
                Some(read) => mismatch(written, read),
                None => (from == "enum").then(|| format!("there is no variant `{name}`")),
            });
        }
        (_, "option", ..) => return mismatch(written, member(read, "item")?),
        _ => false,
    };
    (!fits).then(|| format!("{from} cannot be read as {to}"))
}

/// The name of a struct field, at any depth, that `old` has and `new` lacks.
fn lost_member(old: &Shape, new: &Shape) -> Option<String> {
    if old.r#type != new.r#type {
        return None;
    }
    members(old).find_map(|(name, inner)| match member(new, name) {
        Some(new) => lost_member(inner, new),
        None => (old.r#type == "struct").then(|| name.to_owned()),
    })
}

#[cfg(test)]
mod tests {
    use cellmesh_proto::client::shape::Member;

    use super::{Severity::*, *};

    fn shape(r#type: &str, members: &[(&str, Shape)]) -> Shape {
        let members = members.iter().map(|(name, shape)| Member {
            name: name.to_string(),
            shape: Some(shape.clone()),
        });
        Shape {
            r#type: r#type.to_owned(),
            name: String::new(),
            members: members.collect(),
        }
    }

    fn game(fields: &[(&str, Shape)]) -> Manifest {
        let field = |(name, shape): &(&str, Shape)| Declaration {
            sort: Sort::Field.into(),
            owner: "Hero.base".to_owned(),
            name: name.to_string(),
            shape: Some(shape.clone()),
            ..Declaration::default()
        };
        let kind = Declaration {
            sort: Sort::Kind.into(),
            name: "Hero".to_owned(),
            ..Declaration::default()
        };
        Manifest {
            declarations: fields.iter().map(field).chain([kind]).collect(),
            ..Manifest::default()
        }
    }

    #[test]
    fn a_new_type_is_judged_by_what_each_version_can_read() {
        let plain = |r#type| shape(r#type, &[]);
        let of = |outer, r#type| shape(outer, &[("item", plain(r#type))]);
        let with = |outer, names: &[&str]| {
            shape(
                outer,
                &Vec::from_iter(names.iter().map(|it| (*it, plain("u8")))),
            )
        };
        for (old, new, expected) in [
            (plain("u32"), plain("u32"), None),
            (plain("f32"), plain("f64"), None),
            (plain("u32"), plain("i64"), Some(Warning)),
            (plain("u32"), plain("i32"), Some(Breaks)),
            (plain("i8"), plain("u64"), Some(Breaks)),
            (plain("u32"), plain("f32"), Some(Warning)),
            (plain("u32"), plain("string"), Some(Breaks)),
            (plain("u32"), of("option", "u32"), Some(Warning)),
            (of("option", "u32"), plain("u32"), Some(Breaks)),
            (of("list", "u32"), of("list", "u16"), Some(Breaks)),
            (with("struct", &["a"]), with("struct", &["a", "b"]), None),
            (
                with("struct", &["a", "b"]),
                with("struct", &["a"]),
                Some(Warning),
            ),
            (
                with("enum", &["A"]),
                with("enum", &["A", "B"]),
                Some(Warning),
            ),
            (
                with("enum", &["A", "B"]),
                with("enum", &["A"]),
                Some(Breaks),
            ),
        ] {
            let findings = compare(
                &game(&[("Bag.it", old.clone())]),
                &game(&[("Bag.it", new.clone())]),
            );
            assert_eq!(
                findings.first().map(|it| it.severity),
                expected,
                "{old:?} to {new:?}"
            );
        }
    }

    #[test]
    fn a_rename_without_its_old_name_is_a_warning_and_a_removed_kind_is_named_once() {
        let old = game(&[("Purse.gold", shape("u32", &[]))]);
        let new = game(&[("Purse.coins", shape("u32", &[]))]);
        let texts = |new| Vec::from_iter(compare(&old, new).iter().map(Finding::to_string));
        assert_eq!(
            texts(&new),
            [
                "the field `Purse.gold` of Hero.base is gone. Its values are kept for a rollback; if it was renamed, add #[was]",
                "the field `Purse.coins` of Hero.base is new"
            ]
        );
        let empty = Manifest::default();
        assert_eq!(
            texts(&empty),
            ["the kind `Hero` is gone. Its entities are kept for a rollback, and do not run"]
        );
    }
}

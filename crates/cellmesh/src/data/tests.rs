use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use cellmesh_proto::client::{
    Enter, Field, Frame, Kind, Part, Schema, Update, Welcome, server_message::Body,
};
use cellmesh_replica::{Event, Replica, Value, named};
use proptest::{prelude::*, sample::Index};

use super::*;
use crate::{Data, EntityId, component::Field as _};

#[derive(Data, Clone, Debug, Default, PartialEq)]
struct Order {
    count: u8,
    price: f32,
    tags: Vec<Option<String>>,
    stock: Map<i64, u64>,
    payment: Payment,
    parts: List<Order>,
}

#[derive(Data, Clone, Debug, Default, PartialEq)]
enum Payment {
    #[default]
    Due,
    Card(Number),
    Barter {
        goods: List<String>,
    },
}

#[derive(Data, Clone, Debug, PartialEq)]
struct Number(u128);

fn from_client(value: Value) -> Result<Order, String> {
    Order::decode(&mut Reader::untrusted(&cellmesh_replica::encode(&value)))
        .map_err(|error| error.to_string())
}

/// The changes that a client reports when `old` becomes `new`. Also asserts that the client's
/// replica ends up with `new`.
fn changes<T: Data + PartialEq + std::fmt::Debug>(old: &T, new: &T) -> Vec<String> {
    let mut replica = Replica::default();
    let mut edits = Edits::default();
    let kind = Kind {
        fields: vec![Field {
            component: "C".into(),
            name: "f".into(),
            shape: None,
        }],
        ..Kind::default()
    };

    edits.added_with(|writer| old.encode(writer));
    let enter = Enter {
        entity: vec![0; 16].into(),
        edits: std::mem::take(edits.written()).into(),
        ..Enter::default()
    };
    old.edit(new, &mut edits);

    let frame = Frame {
        part: Part::Base.into(),
        schema: Some(Schema {
            kinds: vec![kind],
            ..Schema::default()
        }),
        enters: vec![enter],
        updates: vec![Update {
            short_id: 0,
            edits: std::mem::take(edits.written()).into(),
        }],
        ..Frame::default()
    };

    replica
        .apply(Body::Welcome(Welcome {
            entity: vec![0; 16].into(),
            ..Welcome::default()
        }))
        .unwrap();
    let events = replica.apply(Body::Frame(frame)).unwrap();
    assert_eq!(
        &decode::<T>(&cellmesh_replica::encode(
            replica.account().unwrap().field("C", "f")
        ))
        .unwrap(),
        new
    );

    events
        .iter()
        .filter_map(|event| {
            if let Event::Changed(it) = event {
                Some(format!("{it:?}"))
            } else {
                None
            }
        })
        .collect()
}

fn edited<T: Data + PartialEq + std::fmt::Debug>(
    old: &T,
    edit: impl FnOnce(&mut T),
) -> Vec<String> {
    let mut new = old.clone();
    edit(&mut new);
    changes(old, &new)
}

#[test]
fn skips_unknown_fields_and_defaults_missing_ones() {
    let unknown = Value::Array(vec![
        Value::Map(vec![(1.into(), Value::Binary(vec![1, 2]))]),
        Value::Nil,
    ]);
    assert_eq!(
        from_client(named([("new", unknown), ("price", 3.into())])),
        Ok(Order {
            price: 3.0,
            ..Order::default()
        })
    );
}

#[test]
fn names_the_place_and_the_fault() {
    let error = |name, value| from_client(named([(name, value)])).unwrap_err();
    assert_eq!(
        error("count", 256.into()),
        "`count`: 256 is out of range for u8"
    );
    assert_eq!(
        error("tags", Value::Array(vec![true.into()])),
        "`tags.0`: expected a string, found a bool"
    );
    assert_eq!(
        error("price", f64::NAN.into()),
        "`price`: NaN is not a finite number in range"
    );
    assert_eq!(
        error("price", 1e39.into()),
        "`price`: 1e39 is not a finite number in range"
    );
    assert_eq!(
        error("payment", "Cash".into()),
        "`payment`: Payment has no variant `Cash`"
    );
    assert_eq!(
        error("payment", named([("Card", (-1).into())])),
        "`payment.Card`: -1 is out of range for u128"
    );
}

#[test]
fn a_huge_length_costs_nothing_and_a_client_cannot_nest_for_ever() {
    let error =
        Vec::<u8>::decode(&mut Reader::untrusted(&[0xdd, 0xff, 0xff, 0xff, 0xff])).unwrap_err();
    assert!(error.to_string().contains("4096"), "{error}");
    let error = Vec::<u8>::decode(&mut Reader::new(&[0xdd, 0xff, 0xff, 0xff, 0xff])).unwrap_err();
    assert_eq!(error.to_string(), "`0`: the value is cut short");
    let list = |items| {
        Vec::<u8>::decode(&mut Reader::untrusted(&super::encode(&vec![0u8; items]))).is_ok()
    };
    assert_eq!([4096, 4097].map(list), [true, false]);
    let nested = |depth| {
        (0..depth).fold(named([]), |inner, _| {
            named([("parts", Value::Array(vec![inner]))])
        })
    };
    assert!(from_client(nested(15)).is_ok());
    assert!(
        from_client(nested(16))
            .unwrap_err()
            .ends_with("the value nests deeper than 32")
    );
}

#[test]
fn every_scalar_comes_back_at_its_extremes() {
    fn check<T: Data + PartialEq + std::fmt::Debug, const N: usize>(values: [T; N]) {
        assert_eq!(decode::<Vec<T>>(&encode(&values.to_vec())).unwrap(), values);
    }
    macro_rules! extremes {
        ($($type:ty)*) => { $(check([<$type>::MIN, <$type>::default(), <$type>::MAX]);)* };
    }
    extremes!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64);
    check([Duration::from_nanos(1), Duration::MAX]);
    check([Bytes::new(), Bytes::from_static(&[7; 16])]);
    check([None, Some(Box::new(EntityId::default().cell()))]);
    assert!(f32::NAN.same(&f32::NAN) && !0f32.same(&-0.0));
}

#[test]
fn a_type_that_contains_itself_is_described_once() {
    let shape = shape_of::<Order>();
    let parts = shape.members[5].shape.as_ref().unwrap().members[0]
        .shape
        .as_ref()
        .unwrap();
    assert_eq!(
        (&*shape.r#type, &*parts.r#type, &*parts.name),
        ("struct", "ref", "Order")
    );
}

#[test]
fn added_removed_replaced_and_modified_differ() {
    let map = Map::from([(1u8, 10u8), (2, 20)]);
    assert_eq!(
        edited(&map, |map| _ = map.insert(3, 30)),
        ["Added C.f[3] = 30"]
    );
    assert_eq!(edited(&map, |map| _ = map.remove(&1)), ["Removed C.f[1]"]);
    assert_eq!(
        edited(&map, |map| _ = map.insert(1, 10)),
        ["Replaced C.f[1] = 10"]
    );
    assert_eq!(
        edited(&map, |map| *map.get_or_default(2) += 1),
        ["Modified C.f[2] = 21"]
    );
    assert_eq!(edited(&map, |map| map.iter_mut().for_each(drop)), [""; 0]);

    let list = List::from([1u8, 2, 3]);
    assert_eq!(
        edited(&list, |list| list.insert(1, 9)),
        ["Added C.f[1] = 9"]
    );
    assert_eq!(
        edited(&list, |list| list.retain(|item| *item == 2)),
        ["Removed C.f[0]", "Removed C.f[1]"]
    );
    assert_eq!(
        edited(&list, |list| _ = list.replace(2, 3)),
        ["Replaced C.f[2] = 3"]
    );
    assert_eq!(edited(&list, |list| list[0] = 5), ["Modified C.f[0] = 5"]);

    let barter = Payment::Barter { goods: List::new() };
    let trade = |it: &mut Payment| {
        if let Payment::Barter { goods } = it {
            goods.push("a".into())
        }
    };
    assert_eq!(
        edited(&barter, trade),
        [r#"Added C.f["Barter"]["goods"][0] = "a""#]
    );
    assert_eq!(
        changes(&barter, &Payment::Card(Number(4))),
        [r#"Modified C.f = {"Card": 4}"#]
    );
}

static VISITS: AtomicUsize = AtomicUsize::new(0);

/// Counts each time that it is copied or compared.
struct Counted(u8);

impl Clone for Counted {
    fn clone(&self) -> Self {
        VISITS.fetch_add(1, Ordering::Relaxed);
        Self(self.0)
    }
}

impl Wire for Counted {
    fn shape(shapes: &mut Shapes) -> Shape {
        u8::shape(shapes)
    }

    fn encode(&self, writer: &mut Writer) {
        self.0.encode(writer);
    }

    fn decode(reader: &mut Reader<'_>) -> Decoded<Self> {
        u8::decode(reader).map(Self)
    }
}

impl Data for Counted {
    fn same(&self, other: &Self) -> bool {
        VISITS.fetch_add(1, Ordering::Relaxed);
        self.0 == other.0
    }
}

#[test]
fn one_change_among_ten_thousand_visits_one_leaf_and_takes_a_few_bytes() {
    fn check<T: Data>(old: &T, edit: impl FnOnce(&mut T)) {
        VISITS.store(0, Ordering::Relaxed);
        let mut new = old.clone();
        let mut edits = Edits::default();
        edit(&mut new);
        old.edit(&new, &mut edits);
        let visits = VISITS.load(Ordering::Relaxed);
        let bytes = edits.written().len();
        assert!(
            (1..=64).contains(&visits) && (1..=6).contains(&bytes),
            "{visits} visits, {bytes} bytes"
        );
    }
    let map: Map<u32, _> = (0..10_000).map(|key| (2 * key, Counted(0))).collect();
    let list: List<_> = (0..10_000).map(|_| Counted(0)).collect();
    for at in [0, 4999, 9998] {
        check(&map, |map| map.get_mut(&(2 * at)).unwrap().0 = 1);
        check(&map, |map| _ = map.insert(2 * at + 1, Counted(1)));
        check(&map, |map| _ = map.remove(&(2 * at)));
        check(&list, |list| list[at as usize].0 = 1);
        check(&list, |list| list.insert(at as usize, Counted(1)));
        check(&list, |list| _ = list.remove(at as usize));
    }
}

fn operations() -> impl Strategy<Value = Vec<Vec<(u8, Index, u16)>>> {
    prop::collection::vec(
        prop::collection::vec((0u8..20, any::<Index>(), any::<u16>()), 0..12),
        1..8,
    )
}

proptest! {
    #[test]
    fn a_damaged_call_is_read_or_refused(tags: Vec<Option<String>>, card: u128, patches in prop::collection::vec(any::<(Index, u8)>(), 1..4)) {
        let part = Order { tags, payment: Payment::Card(Number(card)), ..Order::default() };
        let mut bytes = super::encode(&Order { parts: [part.clone()].into_iter().collect(), ..part }).to_vec();
        patches.into_iter().for_each(|(place, byte)| *place.get_mut(&mut bytes) = byte);
        if let Ok(order) = Order::decode(&mut Reader::untrusted(&bytes)) {
            prop_assert_eq!(super::decode::<Order>(&super::encode(&order)).ok(), Some(order));
        }
    }

    #[test]
    fn round_trips(count: u8, price in -1e30f32..1e30, tags: Vec<Option<String>>, stock: BTreeMap<i64, u64>, card: u128) {
        let inner = Order { payment: Payment::Card(Number(card)), ..Order::default() };
        let order = Order { count, price, tags, stock: stock.into_iter().collect(), payment: Payment::Due, parts: [inner].into() };
        prop_assert_eq!(decode::<Order>(&encode(&order)).unwrap(), order);
    }

    #[test]
    fn refuses_every_truncation(tags: Vec<Option<String>>, cut: Index) {
        let bytes = encode(&Order { tags, ..Order::default() });
        prop_assert!(decode::<Order>(&bytes[..cut.index(bytes.len())]).is_err());
    }

    #[test]
    fn a_list_acts_as_a_vec_and_its_edits_add_up(len in prop_oneof![0u16..70, 1000u16..1100], ticks in operations()) {
        let (mut list, mut model): (List<u16>, Vec<u16>) = ((0..len).collect(), (0..len).collect());
        let first = list.clone();
        for tick in ticks {
            let list_before = list.clone();
            let model_before = model.clone();
            for (operation, at, value) in tick {
                let at = at.index(model.len() + 1);
                match operation {
                    0..4 => (0..=value % 40).for_each(|n| (list.insert(at, n), model.insert(at, n)).0),
                    4 => (list.retain(|it| it % 7 != value % 7), model.retain(|it| it % 7 != value % 7)).0,
                    5 => (list.sort_by_key(|it| it % 3), model.sort_by_key(|it| it % 3)).0,
                    6 => list.iter_mut().rev().zip(model.iter_mut().rev()).take(3).for_each(|(a, b)| (*a, *b) = (value, value)),
                    7 => (list, model) = (first.clone(), (0..len).collect()),
                    8 => prop_assert_eq!(list.pop(), model.pop()),
                    _ if at == model.len() => {}
                    9..12 => (list[at], model[at]) = (value, value),
                    12..15 => prop_assert_eq!(list.replace(at, value), std::mem::replace(&mut model[at], value)),
                    _ => for _ in 0..(usize::from(value) % 70).min(model.len() - at) {
                        prop_assert_eq!(list.remove(at), model.remove(at));
                    },
                }
            }
            prop_assert!(list.iter().eq(&model) && list.iter().rev().eq(model.iter().rev()) && list_before.iter().eq(&model_before));
            changes(&list_before, &list);
            changes(&model_before, &model);
        }
    }

    #[test]
    fn a_map_acts_as_a_btree_map_and_its_edits_add_up(len in prop_oneof![0u16..70, 1000u16..1100], ticks in operations()) {
        let mut model: BTreeMap<u16, u16> = (0..len).map(|key| (2 * key, key)).collect();
        let mut map = Map::new();
        map.extend(model.clone());
        for tick in ticks {
            let before = map.clone();
            for (operation, at, value) in tick {
                let key = at.index(2 * usize::from(len) + 9) as u16;
                match operation {
                    0..6 => prop_assert_eq!(map.insert(key, value), model.insert(key, value)),
                    6..11 => (*map.get_or_default(key), *model.entry(key).or_default()) = (value, value),
                    11 => (map.retain(|key, _| key % 5 != value % 5), model.retain(|key, _| key % 5 != value % 5)).0,
                    12 => (map.clear(), model.clear()).0,
                    _ => for key in key..key + value % 150 {
                        prop_assert_eq!(map.remove(&key), model.remove(&key));
                    },
                }
                prop_assert_eq!(map.get(&key), model.get(&key));
            }
            prop_assert!(map.iter().eq(&model));
            changes(&before, &map);
        }
    }
}

//! The Rust client's replica, against the vectors that all SDKs share. clients/vectors/README.md
//! describes their format.

use std::{collections::BTreeMap, fs};

use cellmesh_client::{Change, Entity, EntityId, Event, Replica, Value};
use cellmesh_proto::client::{Call, ServerMessage, server_message::Body};
use cellmesh_replica::{decode, encode};
use prost::Message;
use serde_json::{Value as Json, json};

pub(crate) fn cases(file: &str) -> Vec<Json> {
    let path = format!(
        "{}/../clients/vectors/{file}.json",
        env!("CARGO_MANIFEST_DIR")
    );
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

pub(crate) fn bytes(digits: &Json) -> Vec<u8> {
    hex::decode(digits.as_str().unwrap()).unwrap()
}

fn to_json(value: &Value) -> Json {
    let integer = |digits: String| {
        digits
            .parse::<i64>()
            .ok()
            .filter(|it| it.unsigned_abs() <= 1 << 53)
            .map_or(json!({ "int": digits }), Json::from)
    };
    match value {
        Value::Nil => Json::Null,
        Value::Boolean(value) => json!(value),
        Value::Integer(number) => integer(number.to_string()),
        Value::F32(_) | Value::F64(_) => json!({ "float": value.as_f64() }),
        Value::String(text) => json!(text.as_str()),
        Value::Binary(bytes) => json!({ "bin": hex::encode(bytes) }),
        Value::Array(items) => items.iter().map(to_json).collect(),
        Value::Map(entries) => {
            json!({ "map": Json::from_iter(entries.iter().map(|(key, value)| json!([to_json(key), to_json(value)]))) })
        }
        Value::Ext(2, bytes) => {
            integer(u128::from_be_bytes(bytes[..].try_into().unwrap()).to_string())
        }
        Value::Ext(3, bytes) => {
            integer(i128::from_be_bytes(bytes[..].try_into().unwrap()).to_string())
        }
        Value::Ext(_, bytes) => json!({ "entity": hex::encode(bytes) }),
    }
}

fn from_json(json: &Json) -> Value {
    match (
        json,
        json.as_object()
            .and_then(|it| it.iter().next())
            .map(|(tag, inner)| (&**tag, inner)),
    ) {
        (_, Some(("map", pairs))) => Value::Map(
            pairs
                .as_array()
                .unwrap()
                .iter()
                .map(|it| (from_json(&it[0]), from_json(&it[1])))
                .collect(),
        ),
        (_, Some(("float", number))) => number.as_f64().unwrap().into(),
        (_, Some(("entity", id))) => Value::Ext(1, bytes(id)),
        (Json::Array(items), _) => items.iter().map(from_json).collect(),
        (Json::String(text), _) => text.as_str().into(),
        (Json::Bool(value), _) => (*value).into(),
        (Json::Null, _) => Value::Nil,
        _ => json.as_i64().unwrap().into(),
    }
}

/// Makes every number a float and puts every map in one order, so that equal values compare equal.
fn plain(json: &Json) -> Json {
    match json {
        Json::Number(number) => json!(number.as_f64()),
        Json::Array(items) => items.iter().map(plain).collect(),
        Json::Object(entries) => {
            let mut plain = Json::from_iter(
                entries
                    .iter()
                    .map(|(key, value)| (key.clone(), plain(value))),
            );
            if let Some(pairs) = plain.get_mut("map").and_then(Json::as_array_mut) {
                pairs.sort_by_key(Json::to_string);
            }
            plain
        }
        _ => json.clone(),
    }
}

#[test]
fn every_encoding_of_a_value_is_read() {
    for case in cases("values") {
        for value in case["encodings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| decode(&bytes(it)).unwrap())
        {
            assert_eq!(
                plain(&to_json(&decode(&encode(&value)).unwrap())),
                plain(&case["value"]),
                "{}",
                case["name"]
            );
        }
    }
}

fn entities(replica: &Replica) -> Json {
    let mut all = BTreeMap::<EntityId, Json>::new();
    for entity in replica
        .account()
        .into_iter()
        .chain(replica.base())
        .chain(replica.watched())
        .chain(replica.entities())
    {
        let pose = replica.entity(entity.id()).map(|it| {
            let [x, y, z] = it.position().map(f64::from);
            let facing = it.facing() / std::f32::consts::TAU * 256.0;
            json!({ "x": x, "y": y, "z": z, "facing": facing.round() })
        });
        let new = || json!({ "id": entity.id().to_string(), "kind": entity.kind(), "fields": {}, "pose": pose });
        let fields = &mut all.entry(entity.id()).or_insert_with(new)["fields"];
        for (component, name, value) in entity.fields() {
            fields[format!("{component}.{name}")] = to_json(value);
        }
    }
    all.into_values().collect()
}

fn state(replica: &Replica) -> Json {
    let id = |entity: Option<&Entity>| entity.map(|entity| entity.id().to_string());
    let ids = |all: Vec<&Entity>| {
        Json::from_iter(std::collections::BTreeSet::from_iter(
            all.iter().map(|it| it.id().to_string()),
        ))
    };
    let mut ping = replica.ping();
    ping.acks.sort_by_key(|ack| (ack.part, ack.entity.clone()));
    let acks = ping
        .acks
        .iter()
        .map(|it| json!({ "part": it.part, "entity": hex::encode(&it.entity), "event": it.event }));
    let space = |name| json!({ "name": name, "entity": replica.space_entity().map(|it| it.to_string()), "tick_hz": replica.tick_hz() });
    json!({
        "account": id(replica.account()),
        "player": id(replica.base().or(replica.me())),
        "space": replica.space().map(space),
        "view": ids(replica.entities().collect()),
        "watched": ids(replica.watched().collect()),
        "entities": entities(replica),
        "ping": { "turn": ping.turn, "welcomed": ping.welcomed, "acks": Json::from_iter(acks) },
    })
}

fn describe(call: &Call) -> Json {
    let Call {
        part,
        number,
        turn,
        name,
        wants_reply,
        ..
    } = call;
    json!({ "part": part, "number": number, "turn": turn, "name": name, "wants_reply": wants_reply, "args": to_json(&decode(&call.args).unwrap()) })
}

/// Converts events to the vectors' format. `asked` holds the calls that expect a reply.
fn effects(events: &[Event], asked: &[Json]) -> Json {
    let mut all =
        json!({ "replies": [], "refused_sends": [], "calls": [], "changes": [], "notices": [] });
    for event in events {
        let (list, entry) = match event {
            Event::Reply {
                part,
                number,
                outcome,
                ..
            } => match (json!({ "part": *part as i32, "number": number }), outcome) {
                (call, Err(refusal)) if !asked.contains(&call) => {
                    ("refused_sends", json!(refusal.code))
                }
                (mut call, Ok(value)) => ("replies", (call["value"] = to_json(value), call).1),
                (mut call, Err(refusal)) => {
                    let detail = decode(&refusal.detail).ok().as_ref().map(to_json);
                    call["refusal"] = json!({ "code": refusal.code, "reason": refusal.reason, "cause": refusal.cause, "detail": detail });
                    ("replies", call)
                }
            },
            Event::Call { name, args, .. } => {
                ("calls", json!({ "name": name, "args": to_json(args) }))
            }
            Event::Notice(text) => ("notices", json!(text)),
            Event::Changed(change) => ("changes", changed(change)),
            _ => continue,
        };
        all[list].as_array_mut().unwrap().push(entry);
    }
    all["replies"]
        .as_array_mut()
        .unwrap()
        .sort_by_key(|it| (it["part"].as_u64(), it["number"].as_u64()));
    all
}

fn changed(change: &Change) -> Json {
    let (component, field) = change.field();
    let kind = format!("{:?}", change.kind).to_lowercase();
    let [before, after] = [&change.old, &change.new].map(|value| value.as_ref().map(to_json));
    let entity = change.entity.to_string();
    let path = Json::from_iter(change.path.iter().map(to_json));
    json!({ "entity": entity, "field": format!("{component}.{field}"), "type": kind, "path": path, "before": before, "after": after })
}

/// Whether `found` contains everything in `expected`. Extra keys are allowed.
fn fits(found: &Json, expected: &Json) -> bool {
    match (found, expected) {
        (Json::Array(found), Json::Array(all)) => {
            found.len() == all.len() && found.iter().zip(all).all(|(a, b)| fits(a, b))
        }
        (_, Json::Object(all)) => all.iter().all(|(key, it)| {
            if key == "fields" {
                found[key] == *it
            } else {
                fits(&found[key], it)
            }
        }),
        _ => found == expected,
    }
}

#[test]
fn every_session_is_played_as_the_other_clients_play_it() {
    for case in ["edits", "moves", "sessions", "broken"]
        .into_iter()
        .flat_map(cases)
    {
        let mut replica = Replica::default();
        let mut asked = Vec::new();
        let mut is_away = false;
        for step in case["steps"].as_array().unwrap() {
            let context = format!("{}: {}", case["name"], step["note"]);
            let mut events = Vec::new();
            let mut sent = Vec::new();
            let body = |key: &str| ServerMessage::decode(&bytes(&step[key])[..]).map(|it| it.body);
            if step["reject"].is_string() {
                assert!(
                    body("reject")
                        .ok()
                        .is_none_or(|body| body.is_some_and(|it| replica.apply(it).is_err())),
                    "{context}"
                );
            } else if let Some(body) = step["receive"]
                .is_string()
                .then(|| body("receive").unwrap())
                .flatten()
            {
                let is_back = matches!(body, Body::Welcome(_)) && std::mem::take(&mut is_away);
                if is_back {
                    sent.extend(replica.unconfirmed().map(describe));
                }
                events = replica
                    .apply(body)
                    .unwrap_or_else(|error| panic!("{context}: {error}"));
            } else if let Some(name) = step["call"]["name"].as_str() {
                let part = replica.part_for(name).unwrap();
                let wants_reply = step["call"]["wants_reply"] == true;
                let call = replica.call(part, name, &from_json(&step["call"]["args"]), wants_reply);
                assert!(
                    fits(&plain(&describe(&call)), &plain(&step["call"])),
                    "{context}: {call:?}"
                );
                let key = json!({ "part": call.part, "number": call.number });
                asked.retain(|it| *it != key);
                if wants_reply {
                    asked.push(key);
                }
                if !is_away {
                    sent.push(describe(&call));
                }
            } else if step["reconnect"].is_object() {
                let resume = (is_away = true, replica.resume().unwrap()).1;
                let control = resume.control.map(
                    |it| json!({ "turn": it.turn, "entity": hex::encode(it.entity), "stamp": it.stamp.to_string() }),
                );
                assert_eq!(
                    json!({ "token": hex::encode(resume.token), "attempt": resume.attempt, "control": control }),
                    step["reconnect"],
                    "{context}"
                );
            }
            sent.sort_by_key(|call| call["part"].as_u64());
            let mut found = state(&replica);
            let mut expected = json!({ "sent": [], "replies": [], "refused_sends": [], "calls": [], "notices": [] });
            found
                .as_object_mut()
                .unwrap()
                .extend(effects(&events, &asked).as_object().unwrap().clone());
            found["sent"] = sent.into();
            expected
                .as_object_mut()
                .unwrap()
                .extend(step["expect"].as_object().cloned().unwrap_or_default());
            // `queued` and `close` concern the connection, not the replica, and the gate's tests
            // cover them.
            for (key, expected) in expected
                .as_object()
                .unwrap()
                .iter()
                .filter(|(key, _)| !["queued", "close"].contains(&key.as_str()))
            {
                assert!(
                    fits(&plain(&found[key]), &plain(expected)),
                    "{context}: {key} is\n{}\nand not\n{expected}",
                    found[key]
                );
            }
        }
    }
}

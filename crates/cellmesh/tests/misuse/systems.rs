use cellmesh::prelude::*;

#[derive(Component, Default)]
struct Health {
    hp: u32,
}

#[derive(Data, Clone, Default)]
struct Rules;

#[system]
fn takes_a_component_twice(_first: &mut Health, _second: Option<&Health>) {}

#[system]
fn returns_what_it_takes(_health: &Health) -> Option<Health> {
    None
}

#[system]
async fn is_async() {}

#[system]
fn forgets_the_attribute(_rules: &Rules) {}

#[system]
fn takes_a_component_by_value(_health: Health) {}

#[system]
fn takes_a_resource_by_value(#[resource] _rules: Rules) {}

#[system]
fn has_a_state_without_a_name(#[state] _: &mut u32) {}

#[system]
fn returns_a_number() -> u32 {
    7
}

fn main() {}

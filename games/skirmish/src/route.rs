//! What a unit's team sees of its way, for the page's debug view. The walking is `cellmesh_crowd`'s.

use cellmesh::prelude::*;
use cellmesh_crowd::Agent;

#[derive(Component, Default)]
pub(crate) struct Route {
    /// The next waypoint comes first.
    #[sync(team)]
    pub(crate) waypoints: List<Vec3>,
    /// How many times the unit has been stuck.
    #[sync(team)]
    pub(crate) detours: u32,
    /// How many of those were on its way to the present goal.
    detours_to_goal: u32,
}

#[system]
pub(crate) fn show(agent: &Agent, route: &mut Route) {
    if !route.waypoints.iter().copied().eq(agent.waypoints()) {
        route.waypoints = agent.waypoints().collect();
    }
    route.detours += agent.detours().saturating_sub(route.detours_to_goal);
    route.detours_to_goal = agent.detours();
}

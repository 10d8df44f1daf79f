//! The list of rooms. Each page is an entity that clients watch, so a change is encoded once
//! however many clients see it.

use cellmesh::prelude::*;

use crate::{Entry, Room, rooms::Rooms};

const PAGE_ROOMS: usize = 10;

pub(crate) struct Page;

impl Kind for Page {
    const NAME: &str = "LobbyPage";

    fn define(parts: &mut Parts) {
        parts.base().with::<RoomList>().on(show);
    }
}

/// One page of the room list. A player watches a page while not in a room.
#[derive(Component, Default)]
#[non_exhaustive]
pub struct RoomList {
    /// The page's number, counting from 0.
    #[sync(all_clients)]
    #[persist]
    pub page: u32,
    /// The number of pages in use, at least 1. A page beyond the last one in use has 0 here.
    #[sync(all_clients)]
    #[persist]
    pub pages: u32,
    /// Up to ten rooms by id, and so oldest first.
    #[sync(all_clients)]
    #[persist]
    pub rooms: Map<u64, Listing>,
}

/// A room in the list.
#[derive(Data, Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Listing {
    pub name: String,
    pub host: String,
    pub players: u32,
    pub capacity: u32,
    pub playing: bool,
}

/// What the hub last sent to each page.
#[derive(Component, Default)]
pub(crate) struct Published {
    /// The number of page entities that have been created.
    made: u32,
    pages: Vec<Sheet>,
}

/// The contents of one page.
#[derive(Data, Clone, Default, PartialEq)]
struct Sheet {
    pages: u32,
    rooms: Map<u64, Listing>,
}

#[derive(Call)]
struct ShowRooms {
    sheet: Sheet,
}

pub(crate) fn page(number: u32) -> EntityId {
    EntityId::named::<Page>(&number.to_string())
}

pub(crate) fn pages_for(rooms: usize) -> u32 {
    rooms.div_ceil(PAGE_ROOMS).max(1) as u32
}

fn listing(room: &Room) -> (u64, Listing) {
    let host = room
        .members
        .iter()
        .find(|member| member.player.is_some())
        .map(|host| host.nickname.clone());
    let name = room.name.clone();
    let players = room.members.len() as u32;
    let playing = room.battlefield.is_some();
    (
        room.id,
        Listing {
            name,
            host: host.unwrap_or_default(),
            players,
            capacity: room.capacity,
            playing,
        },
    )
}

impl Published {
    pub(crate) fn make_pages(&mut self, ctx: &mut Ctx, count: u32) {
        for page in self.made..count {
            ctx.create_named::<Page>(&page.to_string()).with(RoomList {
                page,
                ..RoomList::default()
            });
        }
        self.made = self.made.max(count);
    }

    /// Sends new contents to each page that has changed.
    pub(crate) fn refresh(&mut self, ctx: &mut Ctx, rooms: &Rooms) {
        let listed = Vec::from_iter(
            rooms
                .all()
                .values()
                .filter(|room| room.entry == Entry::Listed),
        );
        let pages = pages_for(listed.len());

        self.pages
            .resize(self.pages.len().max(pages as usize), Sheet::default());
        for (number, shown) in (0..).zip(&mut self.pages) {
            let rooms = listed
                .iter()
                .skip(number as usize * PAGE_ROOMS)
                .take(PAGE_ROOMS)
                .copied()
                .map(listing)
                .collect();
            let sheet = Sheet {
                pages: if number < pages { pages } else { 0 },
                rooms,
            };
            if std::mem::replace(shown, sheet.clone()) != sheet {
                ctx.send(page(number).base(), ShowRooms { sheet });
            }
        }
    }

    /// Resends every page that has ever had rooms, plus the next one, because a crash may have left
    /// any of them ahead of or behind the hub.
    pub(crate) fn repeat(&mut self, ctx: &mut Ctx, rooms: &Rooms) {
        self.refresh(ctx, rooms);
        for (page, sheet) in
            (0..self.made).zip(self.pages.iter().cloned().chain([Sheet::default()]))
        {
            ctx.create_named::<Page>(&page.to_string()).with(RoomList {
                page,
                ..RoomList::default()
            });
            ctx.send(self::page(page).base(), ShowRooms { sheet });
        }
    }
}

/// Changes only the listings that differ, so that clients get small edits.
#[handler]
fn show(ShowRooms { sheet }: ShowRooms, list: &mut RoomList) {
    list.pages = sheet.pages;
    list.rooms.retain(|id, _| sheet.rooms.contains_key(id));
    for (id, listing) in sheet.rooms.iter() {
        if list.rooms.get(id) != Some(listing) {
            list.rooms.insert(*id, listing.clone());
        }
    }
}

// The game "realm", as `cellmesh codegen` has written it. Do not edit.

/// The names of the kinds of entity.
#[allow(dead_code, missing_docs, unreachable_pub)]
pub mod kinds {
    pub const ACCOUNT: &str = "Account";
    pub const HERO: &str = "Hero";
    pub const WARDEN: &str = "Warden";
    pub const GUILD: &str = "Guild";
    pub const AUCTION: &str = "Auction";
    pub const CRYPT: &str = "Crypt";
    pub const MONSTER: &str = "Monster";
    pub const LOOT: &str = "Loot";
    pub const PORTAL: &str = "Portal";
    pub const FRONTIER: &str = "Frontier";
    pub const WAYSTONE: &str = "Waystone";
    pub const ZONE: &str = "Zone";
    pub const STAIRS: &str = "Stairs";
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Roster {
        "heroes" => heroes: ::std::collections::BTreeMap<::cellmesh_client::EntityId, Card>,
        "playing" => playing: Option<::cellmesh_client::EntityId>,
    } is component "Roster"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Card {
        "name" => name: String,
        "hue" => hue: u16,
    }
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct CreateHero {
        "name" => name: String,
        "hue" => hue: u16,
    } is call "CreateHero" -> ::cellmesh_client::EntityId
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct DeleteHero {
        "hero" => hero: ::cellmesh_client::EntityId,
    } is call "DeleteHero" -> ()
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Play {
        "hero" => hero: ::cellmesh_client::EntityId,
    } is call "Play" -> ()
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Retire {
    } is call "Retire" -> ()
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Purse {
        "gold" => gold: u64,
    } is component "Purse"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Bag {
        "items" => items: ::std::collections::BTreeMap<u32, Item>,
    } is component "Bag"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Item {
        "sort" => sort: String,
        "power" => power: u32,
        "contents" => contents: ::std::collections::BTreeMap<u32, Item>,
    }
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Equipment {
        "worn" => worn: ::std::collections::BTreeMap<Slot, Item>,
    } is component "Equipment"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    enum Slot {
        "Weapon" => Weapon,
        "Head" => Head,
        "Offhand" => Offhand,
    }
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Affiliation {
        "guild" => guild: Option<::cellmesh_client::EntityId>,
    } is component "Affiliation"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Inbox {
        "letters" => letters: ::std::collections::BTreeMap<u32, Letter>,
    } is component "Inbox"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Letter {
        "from" => from: String,
        "text" => text: String,
        "gold" => gold: u64,
        "item" => item: Option<Item>,
    }
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Market {
        "offers" => offers: ::std::collections::BTreeMap<::cellmesh_client::EntityId, Listing>,
    } is component "Market"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Listing {
        "with" => with: String,
        "is_own" => is_own: bool,
        "gold" => gold: u64,
        "item" => item: Option<Item>,
        "price" => price: u64,
    }
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Dealings {
        "selling" => selling: u32,
        "stakes" => stakes: Vec<Stake>,
        "endings" => endings: Vec<Ending>,
    } is component "Dealings"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Stake {
        "auction" => auction: ::cellmesh_client::EntityId,
        "bid" => bid: Option<u64>,
        "listing" => listing: Option<ListingData>,
    }
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct ListingData {
        "item" => item: Item,
        "ends" => ends: u64,
    }
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Ending {
        "outcome" => outcome: Outcome,
        "item" => item: Option<Item>,
        "gold" => gold: u64,
        "at" => at: u64,
    }
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    enum Outcome {
        "Unsold" => Unsold,
        "Sold" => Sold,
        "Won" => Won,
        "Outbid" => Outbid,
    }
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Fame {
        "kills" => kills: u64,
        "title" => title: String,
    } is component "Fame"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Daily {
        "next" => next: u64,
    } is component "Daily"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Purchases {
        "pending" => pending: u32,
        "latest" => latest: Vec<Purchase>,
    } is component "Purchases"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Purchase {
        "order" => order: String,
        "gold" => gold: u32,
        "at" => at: u64,
    }
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Look {
        "name" => name: String,
        "hue" => hue: u16,
    } is component "Look"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Vitals {
        "hp" => hp: u32,
        "hp_max" => hp_max: u32,
    } is component "Vitals"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Fighter {
        "target" => target: Option<::cellmesh_client::EntityId>,
    } is component "Fighter"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Errand {
        "doing" => doing: Doing,
    } is component "Errand"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    enum Doing {
        "Resting" => Resting,
        "Walking" => Walking,
        "Fighting" => Fighting,
        "Looting" => Looting,
        "Travelling" => Travelling,
    }
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Outfit {
        "worn" => worn: ::std::collections::BTreeMap<Slot, Gear>,
    } is component "Outfit"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Gear {
        "sort" => sort: String,
        "power" => power: u32,
    }
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Badge {
        "guild" => guild: String,
    } is component "Badge"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Tag {
        "way" => way: u8,
        "number" => number: u64,
    }
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct EchoBase {
        "tag" => tag: Tag,
    } is call "EchoBase" -> Tag
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct RelayFromBase {
        "tag" => tag: Tag,
    } is call "RelayFromBase" -> ()
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Stow {
        "item" => item: u32,
        "pouch" => pouch: Option<u32>,
    } is call "Stow" -> ()
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Drink {
        "item" => item: u32,
    } is call "Drink" -> ()
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Discard {
        "item" => item: u32,
    } is call "Discard" -> ()
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Equip {
        "item" => item: u32,
    } is call "Equip" -> ()
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Unequip {
        "slot" => slot: Slot,
    } is call "Unequip" -> ()
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct FoundGuild {
        "name" => name: String,
    } is call "FoundGuild" -> ()
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct JoinGuild {
        "name" => name: String,
    } is call "JoinGuild" -> ()
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct LeaveGuild {
    } is call "LeaveGuild" -> ()
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct SayToGuild {
        "text" => text: String,
    } is call "SayToGuild" -> ()
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct DepositGold {
        "gold" => gold: u64,
    } is call "DepositGold" -> ()
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct WithdrawGold {
        "gold" => gold: u64,
    } is call "WithdrawGold" -> ()
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct SendMail {
        "to" => to: String,
        "text" => text: String,
        "gold" => gold: u64,
        "item" => item: Option<u32>,
        "key" => key: u64,
    } is call "SendMail" -> ()
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct TakeMail {
        "letter" => letter: u32,
    } is call "TakeMail" -> ()
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct OfferTrade {
        "to" => to: String,
        "gold" => gold: u64,
        "item" => item: Option<u32>,
        "price" => price: u64,
    } is call "OfferTrade" -> ::cellmesh_client::EntityId
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct AcceptTrade {
        "trade" => trade: ::cellmesh_client::EntityId,
    } is call "AcceptTrade" -> ()
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct CancelTrade {
        "trade" => trade: ::cellmesh_client::EntityId,
    } is call "CancelTrade" -> ()
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Sell {
        "item" => item: u32,
        "price" => price: u64,
        "seconds" => seconds: u32,
    } is call "Sell" -> ::cellmesh_client::EntityId
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct PageOfLot {
        "profiles" => profiles: Vec<ProfileOfLot>,
        "next" => next: Option<::cellmesh_client::Bytes>,
    }
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct ProfileOfLot {
        "id" => id: ::cellmesh_client::EntityId,
        "online" => online: bool,
        "fields" => fields: PublicLot,
    }
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct PublicLot {
        "sort" => sort: String,
        "item" => item: Item,
        "price" => price: u64,
        "ends" => ends: u64,
    }
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Browse {
        "sort" => sort: Option<String>,
        "after" => after: Option<::cellmesh_client::Bytes>,
    } is call "Browse" -> PageOfLot
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Bid {
        "auction" => auction: ::cellmesh_client::EntityId,
        "gold" => gold: u64,
    } is call "Bid" -> ()
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Standings {
        "total" => total: u64,
        "entries" => entries: Vec<Standing>,
    }
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Standing {
        "rank" => rank: u64,
        "entity" => entity: ::cellmesh_client::EntityId,
        "score" => score: i64,
        "label" => label: String,
    }
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Ranks {
        "around_me" => around_me: bool,
    } is call "Ranks" -> Standings
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct ProfileOfFame {
        "id" => id: ::cellmesh_client::EntityId,
        "online" => online: bool,
        "fields" => fields: PublicFame,
    }
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct PublicFame {
        "kills" => kills: u64,
        "title" => title: String,
    }
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct LookUp {
        "name" => name: String,
    } is call "LookUp" -> Vec<ProfileOfFame>
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct TakeTitle {
        "title" => title: String,
    } is call "TakeTitle" -> ()
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct ClaimDaily {
    } is call "ClaimDaily" -> u64
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Gift {
        "gold" => gold: u32,
        "items" => items: Vec<String>,
    }
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct RedeemCode {
        "code" => code: String,
    } is call "RedeemCode" -> Gift
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Buy {
        "receipt" => receipt: String,
    } is call "Buy" -> u32
}

::cellmesh_client::define! {
    struct WalkTo {
        "x" => x: f32,
        "z" => z: f32,
    } is call "WalkTo" -> ()
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Attack {
        "target" => target: ::cellmesh_client::EntityId,
    } is call "Attack" -> ()
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct PickUp {
        "loot" => loot: ::cellmesh_client::EntityId,
    } is call "PickUp" -> ()
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct UsePortal {
        "portal" => portal: ::cellmesh_client::EntityId,
    } is call "UsePortal" -> ()
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct EchoCell {
        "tag" => tag: Tag,
    } is call "EchoCell" -> Tag
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct RelayFromCell {
        "tag" => tag: Tag,
    } is call "RelayFromCell" -> ()
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct RelayByZone {
        "tag" => tag: Tag,
    } is call "RelayByZone" -> ()
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Charter {
        "name" => name: String,
        "leader" => leader: ::cellmesh_client::EntityId,
        "members" => members: ::std::collections::BTreeMap<::cellmesh_client::EntityId, Member>,
        "gold" => gold: u64,
    } is component "Charter"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Member {
        "name" => name: String,
        "online" => online: bool,
    }
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Terrain {
        "title" => title: String,
        "theme" => theme: String,
        "rows" => rows: Vec<String>,
    } is component "Terrain"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Delve {
        "remaining" => remaining: u32,
        "closes_in" => closes_in: Option<u32>,
    } is component "Delve"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Beast {
        "species" => species: String,
        "level" => level: u32,
        "age" => age: u32,
    } is component "Beast"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Coins {
        "gold" => gold: u32,
    } is component "Coins"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Find {
        "sort" => sort: String,
        "power" => power: u32,
    } is component "Find"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Gateway {
        "to" => to: String,
        "title" => title: String,
    } is component "Gateway"
}

::cellmesh_client::define! {
    struct Survey {
        "cells" => cells: Vec<Plot>,
    } is component "Survey"
}

::cellmesh_client::define! {
    struct Plot {
        "min" => min: Vec3,
        "max" => max: Vec3,
        "pod" => pod: String,
    }
}

::cellmesh_client::define! {
    struct Vec3 {
        "x" => x: f32,
        "y" => y: f32,
        "z" => z: f32,
    }
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Announced {
        "text" => text: String,
    } is server_call "Announced"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct BagFull {
    } is server_call "BagFull"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Barred {
        "reason" => reason: String,
    } is server_call "Barred"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Echoed {
        "tag" => tag: Tag,
    } is server_call "Echoed"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Fell {
    } is server_call "Fell"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Found {
        "sort" => sort: String,
        "power" => power: u32,
    } is server_call "Found"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct GuildSaid {
        "from" => from: String,
        "text" => text: String,
    } is server_call "GuildSaid"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Looted {
        "gold" => gold: u32,
    } is server_call "Looted"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct NoPath {
    } is server_call "NoPath"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Struck {
        "attacker" => attacker: ::cellmesh_client::EntityId,
        "target" => target: ::cellmesh_client::EntityId,
        "damage" => damage: u32,
    } is server_call "Struck"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct TradeEnded {
        "trade" => trade: ::cellmesh_client::EntityId,
        "with" => with: String,
        "failure" => failure: Option<String>,
    } is server_call "TradeEnded"
}

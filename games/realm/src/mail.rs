//! Letters between heroes, which can carry gold and an item.
//!
//! 1. `send` takes the gold and the item from the sender, and sends `Deliver` durably.
//! 2. `deliver` puts the letter in the receiver's inbox. An offline receiver is loaded for this.
//! 3. `settle` answers the sender's client, and refunds the sender if the letter was refused.
//!
//! Because the call is durable, no crash loses or duplicates what a letter carries.

use cellmesh::prelude::*;

use crate::{
    bag::Bag,
    hero::{Hero, Identity},
    item::Item,
    purse::Purse,
    text,
};

const LETTERS_MAX: usize = 50;
const SENT_KEYS_MAX: usize = 32;
const TEXT_CHARS_MAX: usize = 500;

pub(crate) fn module(parts: &mut Parts) {
    parts
        .base()
        .with::<Inbox>()
        .on(send)
        .on(deliver)
        .on(settle)
        .on(take);
}

#[derive(Component, Default)]
pub(crate) struct Inbox {
    #[sync(owner)]
    #[persist]
    pub(crate) letters: Map<u32, Letter>,
    #[persist]
    last_key: u32,
    /// The `SendMail::key`s of the latest letters that this hero has sent, to detect retries.
    #[persist]
    sent: Vec<u64>,
}

impl Inbox {
    /// Adds a letter, even if the inbox is full.
    pub(crate) fn add(&mut self, letter: Letter) {
        self.last_key += 1;
        self.letters.insert(self.last_key, letter);
    }
}

#[derive(Data, Clone, Default)]
pub(crate) struct Letter {
    pub(crate) from: String,
    pub(crate) text: String,
    pub(crate) gold: u64,
    pub(crate) item: Option<Item>,
}

#[derive(Refusal)]
enum MailError {
    #[refusal("You do not have that much gold.")]
    TooPoor,
    #[refusal("No hero has that name.")]
    NoSuchHero,
    #[refusal("That hero has {LETTERS_MAX} letters waiting already.")]
    InboxFull,
    #[refusal("You have no such letter.")]
    NoSuchLetter,
    #[refusal("That letter has been sent already.")]
    AlreadySent,
}

#[derive(Call)]
#[call(exposed)]
pub(crate) struct SendMail {
    pub(crate) to: String,
    pub(crate) text: String,
    pub(crate) gold: u64,
    pub(crate) item: Option<u32>,
    /// An idempotency key. A client that got no answer can retry with the same key, and the letter
    /// is sent only once. Zero means no key.
    pub(crate) key: u64,
}

#[derive(Call)]
#[call(exposed)]
pub(crate) struct TakeMail {
    pub(crate) letter: u32,
}

#[derive(Call)]
struct Deliver {
    letter: Letter,
    /// Comes back with the reply, so that the sender can then answer its client.
    sender: Responder<SendMail>,
    key: u64,
}

#[handler]
fn send(
    call: SendMail,
    ctx: &mut Ctx,
    identity: &Identity,
    purse: &mut Purse,
    bag: &mut Bag,
    inbox: &mut Inbox,
    sender: Responder<SendMail>,
) -> Result<(), Refusal> {
    if inbox.sent.contains(&call.key) {
        return Err(MailError::AlreadySent.into());
    }

    let to = EntityId::named::<Hero>(&text::key(text::known_name(&call.to)?));
    let text = text::within(&call.text, 0, TEXT_CHARS_MAX)?.to_owned();

    // A refusal does not undo changes, so the purse is charged only once nothing can fail.
    let gold_left = purse
        .gold
        .checked_sub(call.gold)
        .ok_or(MailError::TooPoor)?;
    let item = call.item.map(|key| bag.take(key)).transpose()?;
    purse.gold = gold_left;

    let letter = Letter {
        from: identity.name.clone(),
        text,
        gold: call.gold,
        item,
    };
    ctx.send_durably(
        to.base(),
        Deliver {
            letter,
            sender,
            key: call.key,
        },
    );

    if call.key != 0 {
        inbox.sent.insert(0, call.key);
        inbox.sent.truncate(SENT_KEYS_MAX);
    }
    Ok(())
}

#[handler]
fn deliver(Deliver { letter, .. }: Deliver, inbox: &mut Inbox) -> Result<(), MailError> {
    if inbox.letters.len() >= LETTERS_MAX {
        return Err(MailError::InboxFull);
    }
    inbox.add(letter);
    Ok(())
}

#[handler]
fn settle(
    reply: Reply<Deliver>,
    ctx: &mut Ctx,
    purse: &mut Purse,
    bag: &mut Bag,
    inbox: &mut Inbox,
) {
    let Deliver {
        letter,
        sender,
        key,
    } = reply.call;
    let Err(mut refusal) = reply.result else {
        ctx.respond(sender, Ok(()));
        return;
    };

    inbox.sent.retain(|sent| *sent != key);
    purse.gold += letter.gold;
    if let Some(item) = letter.item {
        bag.add(item);
    }
    if refusal.cause() == Some(Fault::NoSuchEntity) {
        refusal = MailError::NoSuchHero.into();
    }
    ctx.respond(sender, Err(refusal));
}

#[handler]
fn take(
    call: TakeMail,
    inbox: &mut Inbox,
    purse: &mut Purse,
    bag: &mut Bag,
) -> Result<(), Refusal> {
    let letter = inbox
        .letters
        .get(&call.letter)
        .ok_or(MailError::NoSuchLetter)?;
    if let Some(item) = &letter.item {
        bag.check_room(item)?;
        bag.add(item.clone());
    }
    purse.gold += letter.gold;
    inbox.letters.remove(&call.letter);
    Ok(())
}

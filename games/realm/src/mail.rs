//! Letters between heroes, with gold and an item. The receiver need not be online: the call loads it. It is
//! durable, so no crash loses or doubles what a letter carries.

use cellmesh::prelude::*;

use crate::{
    bag::Bag,
    hero::{Hero, Identity},
    item::Item,
    purse::Purse,
    text,
};

const LETTERS_MAX: usize = 50;
const TEXT_CHARS_MAX: usize = 500;

pub(crate) fn module(parts: &mut Parts) {
    parts.base().with::<Inbox>().on(send).on(deliver).on(settle).on(take);
}

#[derive(Component, Default)]
pub(crate) struct Inbox {
    #[sync(owner)]
    #[persist]
    pub(crate) letters: Map<u32, Letter>,
    #[persist]
    last_key: u32,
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
}

#[derive(Call)]
#[call(exposed)]
pub(crate) struct SendMail {
    pub(crate) to: String,
    pub(crate) text: String,
    pub(crate) gold: u64,
    pub(crate) item: Option<u32>,
}

#[derive(Call)]
#[call(exposed)]
pub(crate) struct TakeMail {
    pub(crate) letter: u32,
}

#[derive(Call)]
struct Deliver {
    letter: Letter,
    /// It comes back with the reply.
    sender: Responder<SendMail>,
}

#[handler]
fn send(
    call: SendMail,
    ctx: &mut Ctx,
    identity: &Identity,
    purse: &mut Purse,
    bag: &mut Bag,
    sender: Responder<SendMail>,
) -> Result<(), Refusal> {
    let to = EntityId::named::<Hero>(&text::key(text::name(&call.to)?));
    let text = text::within(&call.text, 0, TEXT_CHARS_MAX)?.to_owned();
    let gold_left = purse.gold.checked_sub(call.gold).ok_or(MailError::TooPoor)?;
    let item = call.item.map(|key| bag.take(key)).transpose()?;
    purse.gold = gold_left;
    let letter = Letter { from: identity.name.clone(), text, gold: call.gold, item };
    ctx.send_durably(to.base(), Deliver { letter, sender });
    Ok(())
}

#[handler]
fn deliver(Deliver { letter, .. }: Deliver, inbox: &mut Inbox) -> Result<(), MailError> {
    if inbox.letters.len() >= LETTERS_MAX {
        return Err(MailError::InboxFull);
    }
    inbox.last_key += 1;
    inbox.letters.insert(inbox.last_key, letter);
    Ok(())
}

#[handler]
fn settle(reply: Reply<Deliver>, ctx: &mut Ctx, purse: &mut Purse, bag: &mut Bag) {
    let Deliver { letter, sender } = reply.call;
    let result = reply.result.map_err(|refusal| {
        purse.gold += letter.gold;
        letter.item.into_iter().for_each(|item| bag.add(item));
        if refusal.cause() == Some(Fault::NoSuchEntity) { MailError::NoSuchHero.into() } else { refusal }
    });
    ctx.respond(sender, result);
}

#[handler]
fn take(call: TakeMail, inbox: &mut Inbox, purse: &mut Purse, bag: &mut Bag) -> Result<(), Refusal> {
    let letter = inbox.letters.get(&call.letter).ok_or(MailError::NoSuchLetter)?;
    if let Some(item) = &letter.item {
        bag.check_room(item)?;
        bag.add(item.clone());
    }
    purse.gold += letter.gold;
    inbox.letters.remove(&call.letter);
    Ok(())
}

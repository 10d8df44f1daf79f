//! Wood, which settlers carry and chests hold.

use cellmesh::{prelude::*, transfer::Holder};

pub(crate) const CAPACITY: u32 = 50;

#[derive(Component, Default)]
pub(crate) struct Stock {
    #[sync(all_clients)]
    #[persist]
    pub(crate) wood: u32,
}

/// Wood on its way from one stock to another.
#[derive(Call)]
pub(crate) struct Logs {
    pub(crate) count: u32,
}

#[derive(Call)]
pub(crate) struct TakeLogs {
    pub(crate) count: u32,
}

#[derive(Refusal)]
pub(crate) enum WoodError {
    #[refusal("There is not that much wood.")]
    TooLittle,
    #[refusal("There is room for only {CAPACITY} wood.")]
    NoRoom,
}

impl Stock {
    pub(crate) fn spend(&mut self, wood: u32) -> Result<(), WoodError> {
        self.wood = self.wood.checked_sub(wood).ok_or(WoodError::TooLittle)?;
        Ok(())
    }
}

impl Holder for Stock {
    type Goods = Logs;
    type Order = TakeLogs;

    fn take(&mut self, TakeLogs { count }: TakeLogs, _: Mailbox) -> Result<Logs, Refusal> {
        self.spend(count)?;
        Ok(Logs { count })
    }

    fn admit(&self, logs: &Logs, _: Mailbox) -> Result<(), Refusal> {
        if self.wood + logs.count > CAPACITY {
            return Err(WoodError::NoRoom.into());
        }
        Ok(())
    }

    fn put(&mut self, logs: Logs) {
        self.wood += logs.count;
    }
}

//! Designers' tables that were pushed to a running world.

use cellmesh_proto::persistence::{FetchTablesRequest, PushedTables};
use sqlx::Result;

use crate::sql::{Database, Transaction, row};

impl Database {
    pub(crate) async fn store_tables(&self, tables: PushedTables) -> Result<()> {
        let mut transaction = self.begin().await?;
        write(&mut transaction, tables).await?;
        transaction.commit().await
    }

    pub(crate) async fn fetch_tables(
        &self,
        FetchTablesRequest { built_in, known }: FetchTablesRequest,
    ) -> Result<PushedTables> {
        let select =
            "SELECT replaces, digest, data FROM pushed_tables WHERE replaces = $1 AND digest <> $2";
        Ok(self
            .fetch_optional(select, row![built_in, known])
            .await?
            .map(pushed)
            .unwrap_or_default())
    }
}

pub(crate) fn pushed((replaces, digest, rows): (i64, i64, Vec<u8>)) -> PushedTables {
    PushedTables {
        replaces: vec![replaces.cast_unsigned()],
        digest: digest.cast_unsigned(),
        rows: rows.into(),
    }
}

pub(crate) async fn write(transaction: &mut Transaction, tables: PushedTables) -> Result<()> {
    for replaces in tables.replaces {
        let upsert = "INSERT INTO pushed_tables (replaces, digest, data) VALUES ($1, $2, $3)
                      ON CONFLICT (replaces) DO UPDATE SET digest = excluded.digest, data = excluded.data";
        transaction
            .execute(upsert, row![replaces, tables.digest, &tables.rows[..]])
            .await?;
    }
    Ok(())
}

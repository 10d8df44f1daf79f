//! Designers' tables that were pushed to a running world.

use cellmesh_proto::persistence::{FetchTablesRequest, PushedTables};
use sqlx::{AnyConnection, Result};

use crate::database::Database;

impl Database {
    pub(crate) async fn store_tables(&self, tables: PushedTables) -> Result<()> {
        let mut transaction = self.pool.begin().await?;
        write(&mut transaction, tables).await?;
        transaction.commit().await
    }

    pub(crate) async fn fetch_tables(
        &self,
        FetchTablesRequest { built_in, known }: FetchTablesRequest,
    ) -> Result<PushedTables> {
        let select =
            sqlx::query_as("SELECT replaces, digest, data FROM pushed_tables WHERE replaces = $1 AND digest <> $2");
        let row = select.bind(built_in.cast_signed()).bind(known.cast_signed()).fetch_optional(&self.pool).await?;
        Ok(row.map(pushed).unwrap_or_default())
    }
}

pub(crate) fn pushed((replaces, digest, rows): (i64, i64, Vec<u8>)) -> PushedTables {
    PushedTables { replaces: vec![replaces.cast_unsigned()], digest: digest.cast_unsigned(), rows: rows.into() }
}

pub(crate) async fn write(transaction: &mut AnyConnection, tables: PushedTables) -> Result<()> {
    for replaces in tables.replaces {
        let upsert = sqlx::query(
            "INSERT INTO pushed_tables (replaces, digest, data) VALUES ($1, $2, $3) \
             ON CONFLICT (replaces) DO UPDATE SET digest = excluded.digest, data = excluded.data",
        );
        let upsert = upsert.bind(replaces.cast_signed()).bind(tables.digest.cast_signed()).bind(tables.rows.to_vec());
        upsert.execute(&mut *transaction).await?;
    }
    Ok(())
}

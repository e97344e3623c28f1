//! Empty schemas, on the PostgreSQL server that `LEAT_TEST_POSTGRES` names.

use postgres::{Client, NoTls};

pub struct Schema {
    pub name: String,
    /// Its connections have its name as their `application_name`.
    pub url: String,
}

impl Schema {
    /// `None` if there is no server, which is then said.
    pub fn create() -> Option<Schema> {
        let server = std::env::var("LEAT_TEST_POSTGRES").inspect_err(|_| super::left_out("LEAT_TEST_POSTGRES")).ok()?;
        let name = format!("test_{}", fastrand::u64(..));
        let url = format!("{server}?sslmode=disable&application_name={name}&options=-csearch_path%3D{name},public");
        let schema = Schema { name, url };
        schema.execute(&format!("CREATE SCHEMA {}", schema.name));
        Some(schema)
    }

    /// Gives the number of rows.
    pub fn execute(&self, sql: &str) -> u64 {
        Client::connect(&self.url, NoTls).unwrap().execute(sql, &[]).unwrap()
    }
}

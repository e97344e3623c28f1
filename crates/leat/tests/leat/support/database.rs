//! Empty schemas, on the PostgreSQL server that `LEAT_TEST_POSTGRES` names.

use postgres::{Client, NoTls};

pub struct Schema {
    pub name: String,
    /// Its connections have its name as their `application_name`.
    pub url: String,
}

impl Schema {
    pub fn create() -> Schema {
        let server = super::required("LEAT_TEST_POSTGRES");
        let name = format!("test_{}", fastrand::u64(..));
        let url = format!("{server}?sslmode=disable&application_name={name}&options=-csearch_path%3D{name},public");
        let schema = Schema { name, url };
        schema.execute(&format!("CREATE SCHEMA {}", schema.name));
        schema
    }

    /// Gives the number of rows.
    pub fn execute(&self, sql: &str) -> u64 {
        Client::connect(&self.url, NoTls).unwrap().execute(sql, &[]).unwrap()
    }
}

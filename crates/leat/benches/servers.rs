//! One server and then two, on a PostgreSQL database that is a millisecond away: `cargo bench -p leat --bench servers`.
//! `LEAT_TEST_POSTGRES` names an empty database without TLS, and `LEAT_BIN` another binary.
#![allow(clippy::print_stdout)]

mod serving;

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};

use crate::serving::chat::{Clients, FIVE_STEPS};
use crate::serving::{Project, start_mock};

const CLIENTS: usize = 32;
const BUSY_FOR: Duration = Duration::from_secs(10);
const DELAY: Duration = Duration::from_millis(1);

fn relay(mut from: TcpStream, mut to: TcpStream, delay: Duration) {
    to.set_nodelay(true).unwrap();
    std::thread::spawn(move || {
        let mut buffer = [0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            std::thread::sleep(delay);
            if to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        to.shutdown(std::net::Shutdown::Both)
    });
}

/// The same database, through a relay that holds back what is sent to it.
fn far_away(url: &str) -> String {
    let address = url.rsplit('@').next().unwrap().split('/').next().unwrap().to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = url.replace(&address, &listener.local_addr().unwrap().to_string());
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let database = TcpStream::connect(&address).unwrap();
            relay(client.try_clone().unwrap(), database.try_clone().unwrap(), DELAY);
            relay(database, client, Duration::ZERO);
        }
    });
    url + "?sslmode=disable"
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let url = far_away(&std::env::var("LEAT_TEST_POSTGRES").expect("LEAT_TEST_POSTGRES names a database"));
    let project = Project::new(FIVE_STEPS, &start_mock(1), vec![("LEAT_DATABASE_URL", url)]);
    let servers = [&project.serve().await, &project.serve().await];
    for count in [1, 2] {
        let began = Instant::now();
        let runs = Clients::start(&servers[..count], CLIENTS).stop_after(tokio::time::sleep(BUSY_FOR)).await.len();
        println!("{count} of 2 servers in use: {:.0} runs a second", runs as f64 / began.elapsed().as_secs_f64());
    }
}

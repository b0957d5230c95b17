//! Where a server listens, and how long it keeps a connection.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener},
    process::Stdio,
    time::Duration,
};

use mcp_runtime::Limits;
use reqwest::Method;
use tests::STATELESS;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use crate::{
    app::{app, serve},
    client::{Client, soon},
    pressure::{SlowReader, skip},
};

#[tokio::test]
async fn a_port_alone_is_served_on_each_loopback_address() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_process"));
    command.args(["--http", "0"]).stderr(Stdio::piped()).kill_on_drop(true);
    let mut server = command.spawn().unwrap();
    let mut log = BufReader::new(server.stderr.take().unwrap()).lines();
    let line = soon(log.next_line()).await.unwrap().unwrap();
    let port = line.rsplit_once(':').and_then(|(_, rest)| rest.strip_suffix("/mcp")?.parse().ok());

    let loopbacks: [IpAddr; 2] = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
    for ip in loopbacks.into_iter().filter(|ip| TcpListener::bind((*ip, 0)).is_ok()) {
        let client = Client::new(SocketAddr::new(ip, port.expect(&line)), STATELESS);
        client.request("tools/list", serde_json::json!({})).await.result().await;
    }
}

async fn assert_idles_for(seconds: u64, limits: impl FnOnce(&mut Limits)) {
    let client = serve(app!().limits(limits).build()).await.client(STATELESS);
    let health = client.http(Method::GET).at("/health");
    let mut connection = SlowReader::begin(client.address, &health).await;
    for _ in 0..2 {
        skip(Duration::from_secs(seconds - 10)).await;
        connection.request(&health).await;
    }
    connection.read_past("ok\n").await;
    skip(Duration::from_secs(seconds)).await;
    assert_eq!(connection.take(1).await, 0);
}

#[tokio::test]
async fn an_idle_connection_outlasts_the_minute_of_a_load_balancer() {
    assert_idles_for(75, |_| {}).await;
}

#[tokio::test]
async fn the_idle_timeout_can_be_set() {
    assert_idles_for(600, |limits| limits.idle_timeout = Duration::from_mins(10)).await;
}

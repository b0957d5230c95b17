//! What becomes of the API's answer.

use std::time::Duration;

use axum::{
    body::Body,
    http::{Response, request::Parts},
};
use mcp_runtime::{ToolResult, Upstream, prelude::*, testing::Client};
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};

use super::{Api, Requests, client};

/// `oak`, compressed.
const GZIP: &[u8] = b"\x1f\x8b\x08\0\0\0\0\0\x02\x03\xcb\x4f\xcc\x06\0\x39\xb7\x4c\x1a\x03\0\0\0";
const ZLIB: &[u8] = b"\x78\x9c\xcb\x4f\xcc\x06\0\x02\x7d\x01\x3c";
/// 5,000 bytes, compressed.
const SWELLING: &[u8] =
    b"\x78\x9c\xed\xc1\x31\x01\0\0\0\xc2\xa0\xac\xeb\x5f\xc2\x14\x7e\x40\x01\0\0\0\0\x6f\x03\x4b\x6f\x66\xf2";

fn respond(request: &Parts) -> Response<Body> {
    let with = |status: u16, header: &str, value: &str, body: &[u8]| {
        Response::builder().status(status).header(header, value).body(body.to_vec().into()).unwrap()
    };
    let how = &*request.uri.path().trim_start_matches("/answer/").replace("%2C", ",");
    match how {
        "json" => with(200, "content-type", "application/problem+json", br#"{"a": 1.10}"#),
        "latin" => with(200, "content-type", "text/plain; charset=ISO-8859-1", b"caf\xe9"),
        "xml" => with(
            200,
            "content-type",
            "text/xml",
            b"<?xml version='1.0' encoding='windows-1251'?><a>\xc4\xe0</a>",
        ),
        "html" => with(200, "content-type", "text/html", b"<meta charset=latin1>\xe9"),
        "csv" => with(200, "content-type", "application/csv", b"a,b"),
        "torn" => with(200, "content-type", "text/plain", b"a\xff"),
        "begun" => with(202, "location", "/jobs?id=4", b"{}"),
        "image" => with(200, "content-type", "image/png", b"\x89PNG"),
        "pdf" => with(200, "content-type", "application/pdf", b"%PDF"),
        "large" => with(200, "content-type", "application/pdf", &[0; 5000]),
        "empty" => with(204, "etag", "1", b""),
        "made" => with(201, "location", "/items/7?key=secret", b""),
        "gzip" | "x-gzip" | "identity,gzip" => with(200, "content-encoding", how, GZIP),
        "deflate" => with(200, "content-encoding", how, ZLIB),
        "bare" => with(200, "content-encoding", "deflate", &ZLIB[2..7]),
        "refused" => with(400, "content-encoding", "gzip", GZIP),
        "cut" => with(200, "content-encoding", "gzip", &GZIP[..14]),
        "swelling" => with(200, "content-encoding", "deflate", SWELLING),
        "br" => with(200, "content-encoding", how, b"\x0b"),
        "choices" => with(300, "etag", "1", b"a or b"),
        "crashed" => with(500, "content-type", "image/png", b"\x89PNG\0"),
        "busy" => with(429, "retry-after", "7", "é".repeat(5000).as_bytes()),
        "moved" => with(307, "location", "/answer/json", b""),
        "loop" => with(307, "location", "/answer/loop?key=secret", b""),
        _ => with(404, "content-type", "text/plain", format!("no {}", request.uri).as_bytes()),
    }
}

async fn answer(client: &Client, how: &str) -> ToolResult {
    client.call("answer", json!({ "how": how })).await.unwrap().into_inner()
}

async fn failure(client: &Client, how: &str) -> String {
    let result = answer(client, how).await;
    assert!(result.is_error() && !result.text().contains("secret"), "{result:?}");
    result.text()
}

fn with_key(url: &str) -> Upstream<Requests> {
    Upstream::new(format!("{url}?key=secret")).unwrap()
}

#[tokio::test]
async fn a_success_is_content_of_its_type() {
    let client = Api::answering(respond).await.client();
    for (how, text) in [
        ("json", r#"{"a": 1.10}"#),
        ("latin", "café"),
        ("empty", "204 No Content\nETag: 1"),
        ("made", "201 Created\nLocation: /items/7?key=secret"),
        ("xml", "<?xml version='1.0' encoding='windows-1251'?><a>Да</a>"),
        ("html", "<meta charset=latin1>é"),
        ("csv", "a,b"),
        ("gzip", "oak"),
        ("x-gzip", "oak"),
        ("identity,gzip", "oak"),
        ("deflate", "oak"),
        ("bare", "oak"),
        ("torn", "a\u{fffd}\n200 OK\nBytes that are not UTF-8 are shown as \u{fffd}."),
        ("begun", "{}\n202 Accepted\nLocation: /jobs?id=4"),
        ("moved", r#"{"a": 1.10}"#),
    ] {
        let result = answer(&client, how).await;
        assert_eq!((result.is_error(), &*result.text()), (false, text));
    }
    let image = client.call("answer", json!({ "how": "image" })).await.unwrap();
    assert_eq!(
        image.json()["content"],
        json!([{ "type": "image", "mimeType": "image/png", "data": "iVBORw==" }])
    );
    let pdf = client.call("answer", json!({ "how": "pdf" })).await.unwrap();
    let embedded = &pdf.json()["content"][0]["resource"];
    assert_eq!(
        (&embedded["mimeType"], &embedded["blob"]),
        (&json!("application/pdf"), &json!("JVBERg=="))
    );
}

#[tokio::test]
async fn a_failure_has_the_status_the_wait_and_the_start_of_the_body() {
    let api = Api::answering(respond).await;
    let server = server![Requests].state(with_key(&api.url));
    let client = Client::new(server.limits(|limits| limits.message_bytes = 4000).build().unwrap());
    let start = "é".repeat(1000);
    assert_eq!(
        failure(&client, "busy").await,
        format!("the API answered 429 Too Many Requests (Retry-After: 7): {start}…")
    );
    assert_eq!(
        failure(&client, "what").await,
        "the API answered 404 Not Found: no /answer/what?key=[hidden]"
    );
    assert!(failure(&client, "large").await.contains("more than the limit of 4000 bytes"));
    assert!(failure(&client, "swelling").await.contains("more than the limit of 4000 bytes"));
    assert!(failure(&client, "cut").await.contains("not the gzip that it is said to be"));
    assert!(failure(&client, "br").await.contains("compressed with br"));
    assert_eq!(failure(&client, "refused").await, "the API answered 400 Bad Request: oak");
    assert!(failure(&client, "choices").await.contains("300 Multiple Choices"));
    assert_eq!(failure(&client, "crashed").await, "the API answered 500 Internal Server Error");
    assert!(failure(&client, "loop").await.contains("too many redirects"));
}

#[tokio::test]
async fn a_large_answer_counts_among_the_bytes_in_flight() {
    let api = Api::answering(|request| {
        let length = request.uri.path().trim_start_matches("/answer/").parse().unwrap();
        Response::new("a".repeat(length).into())
    })
    .await;
    let server = server![Requests].state(api.upstream::<Requests>());
    let client =
        Client::new(server.limits(|limits| limits.bytes_in_flight = 100_000).build().unwrap());
    assert!(failure(&client, "200000").await.contains("no room for its body"));
    for _ in 0..3 {
        assert_eq!(answer(&client, "60000").await.text().len(), 60_000);
    }
}

#[tokio::test]
async fn a_redirect_to_another_origin_is_not_followed() {
    let other = Api::start().await;
    let location = format!("{}/there?page=1", other.url);
    let redirect = move |_: &Parts| {
        Response::builder().status(302).header("location", &location).body(Body::empty()).unwrap()
    };
    let text = failure(&Api::answering(redirect).await.client(), "away").await;
    assert_eq!(
        text,
        format!(
            "the API answered 302 Found (Location: {}/there?page=1), which is not followed to another origin",
            other.url
        )
    );
    assert_eq!(other.count(), 0);
}

#[tokio::test]
async fn an_api_that_is_silent_or_hangs_up_is_a_tool_error_without_the_query() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let upstream = with_key(&format!("http://{}", listener.local_addr().unwrap()));
    let impatient = client(upstream.clone().timeout(Duration::from_millis(20)));
    assert!(failure(&impatient, "json").await.starts_with("the API did not answer within 20ms"));

    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    assert!(failure(&client(upstream), "json").await.starts_with("the API gave no answer"));
}

#[tokio::test]
async fn only_a_get_is_repeated_at_a_301_or_a_302() {
    for (tool, arguments, method) in [
        ("getItem", json!({ "id": "1" }), "GET"),
        ("deleteItem", json!({ "id": "1" }), "DELETE"),
        ("editItem", json!({ "id__path": "1" }), "PATCH"),
        ("open", json!({}), "PUT"),
        ("upload", json!({ "title": "a" }), "POST"),
    ] {
        let moved = (method == "GET").then_some("GET");
        for (status, next) in [
            (301, moved),
            (302, moved),
            (303, Some("GET")),
            (307, Some(method)),
            (308, Some(method)),
        ] {
            let api = Api::answering(move |request| {
                if request.uri == "/there" {
                    return Response::new(request.method.to_string().into());
                }
                Response::builder()
                    .status(status)
                    .header("location", "/there")
                    .body(Body::empty())
                    .unwrap()
            })
            .await;
            let result = api.client().call(tool, &arguments).await.unwrap();
            assert_eq!(
                (result.is_error(), api.count()),
                (next.is_none(), 1 + usize::from(next.is_some()))
            );
            assert!(
                result.text().contains(next.unwrap_or("(Location: /there), which is not followed"))
            );
        }
    }
}

#[tokio::test]
async fn the_query_of_the_upstream_goes_with_a_redirect_once() {
    for (location, expected) in [
        ("/there", "/there?v=2&key=ours"),
        ("/there?page=2&v=3", "/there?page=2&v=3&key=ours"),
        ("/there?v=2&k%65y=ours", "/there?v=2&k%65y=ours"),
    ] {
        let api = Api::answering(move |request| {
            let status = if request.uri.path() == "/there" { 200 } else { 303 };
            let response = Response::builder().status(status).header("location", location);
            response.body(Body::empty()).unwrap()
        })
        .await;
        let client = client(Upstream::new(format!("{}?v=2&key=ours", api.url)).unwrap());
        client.call("deleteItem", json!({ "id": "1" })).await.unwrap();
        assert_eq!(api.last().0.uri, expected);
    }
}

/// What the client reads after a `tool`'s whole request has got these bytes, and then no more.
async fn after(tool: &str, bytes: Vec<u8>) -> ToolResult {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = client(with_key(&format!("http://{}", listener.local_addr().unwrap())));
    tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await.unwrap();
        drop(listener);
        let mut request = Vec::new();
        while !request.ends_with(b"\r\n\r\n") {
            request.push(stream.read_u8().await.unwrap());
        }
        stream.write_all(&bytes).await.unwrap();
    });
    client.call(tool, json!({ "id": "1" })).await.unwrap().into_inner()
}

#[tokio::test]
async fn a_transfer_coding_is_undone_too() {
    let answer = [b"HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip\r\n\r\n", GZIP].concat();
    assert_eq!(after("getItem", answer).await.text(), "oak");
}

#[tokio::test]
async fn a_failure_says_whether_the_api_may_have_acted() {
    let (maybe, surely) = ("it may still have acted", "it has accepted the request");
    for (bytes, effect) in [
        ("", Some(maybe)),
        ("HTTP/1.1 504 Gateway Timeout\r\n\r\n", Some(maybe)),
        ("HTTP/1.1 500 Internal Server Error\r\n\r\n", Some(maybe)),
        ("HTTP/1.1 524 Timeout\r\n\r\n", Some(maybe)),
        ("HTTP/1.1 503 Service Unavailable\r\n\r\n", None),
        ("HTTP/1.1 103 Early Hints\r\n\r\n", Some(maybe)),
        ("HTTP/1.1 101 Switching Protocols\r\nUpgrade: x\r\n\r\n", Some(maybe)),
        ("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{", Some(surely)),
        ("HTTP/1.1 303 See Other\r\nLocation: /a\r\nConnection: close\r\n\r\n", Some(surely)),
        ("HTTP/1.1 409 Conflict\r\n\r\n", None),
    ] {
        for (tool, effect) in [("deleteItem", effect), ("getItem", None)] {
            let result = after(tool, bytes.into()).await;
            let text = result.text();
            assert!(result.is_error(), "{text}");
            assert_eq!([maybe, surely].into_iter().find(|it| text.contains(it)), effect, "{text}");
        }
    }
}

#[tokio::test]
async fn credentials_that_the_api_repeats_are_hidden() {
    let api = Api::answering(|request| {
        let (status, text) = if request.uri.path() == "/answer/page" {
            (200, format!("next: {}", request.uri))
        } else {
            let [token, key] = ["authorization", "x-key"].map(|name| &request.headers[name]);
            (401, format!("{} {token:?} {key:?}", request.uri.to_string().replace('&', "&amp;")))
        };
        Response::builder().status(status).body(text.into()).unwrap()
    })
    .await;
    let upstream = Upstream::new(format!("{}?v=2&key=secret", api.url)).unwrap();
    let client = client(upstream.bearer("secret-token").prepare(|mut request, _| async move {
        request.headers.insert("x-key", "secret-of-ada".try_into().unwrap());
        Ok(request)
    }));
    assert_eq!(
        failure(&client, "no").await,
        r#"the API answered 401 Unauthorized: /answer/no?v=[hidden]&amp;key=[hidden] "Bearer [hidden]" "[hidden]""#
    );
    assert_eq!(answer(&client, "page").await.text(), "next: /answer/page?v=2&key=[hidden]");
}

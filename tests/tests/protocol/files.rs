//! Bytes as an argument, and as a result with a name.

use mcp_runtime::prelude::*;
use serde_json::json;

use crate::client::{Client, PNG, connect};

#[data]
struct Attachment {
    #[schemars(length(max = 300))]
    bytes: Vec<u8>,
}

/// Take bytes.
#[tool]
fn upload(#[arg(len = 1..=100)] data: &[u8], attachment: Option<Attachment>) -> String {
    String::from_utf8_lossy(&attachment.map_or(data.to_vec(), |it| it.bytes)).into()
}

/// Give bytes a name.
#[tool]
fn download(name: &str, data: Vec<u8>) -> Content {
    Content::file(name, data)
}

#[resource(uri = "reports://latest")]
fn latest() -> Content {
    Content::file("report.csv", "a,b")
}

#[test]
fn bytes_are_advertised_first_as_base64_and_with_their_length_in_bytes() {
    let schema = connect(server![upload].build()).input_schema("upload");
    let data = &schema["properties"]["data"];
    assert_eq!(data["description"], "1 to 100 bytes.");
    assert_eq!(
        data["anyOf"][0],
        json!({ "type": "string", "description": "The bytes in base64." })
    );
    let field = &schema["properties"]["attachment"]["anyOf"][0]["properties"]["bytes"];
    assert_eq!(field["description"], "At most 300 bytes.");
    assert_eq!(field["anyOf"][0]["type"], "string");
}

#[test]
fn bytes_come_wrapped_or_as_a_data_uri() {
    let mut wire = connect(server![upload].build());
    for data in [
        "aGVsbG8gd29ybGQ=\n",
        "aGVsbG8g\r\nd29ybGQ=",
        "aGVs\n  bG8g\n  d29ybGQ=",
        "data:text/plain;charset=utf-8;base64,aGVsbG8gd29ybGQ=",
        "data:;base64,aGVsbG8g\nd29ybGQ=",
        "data:text/plain,hello%20world",
        "data:text/plain; charset=utf-8; base64 , aGVsbG8gd29ybGQ=",
        "DATA:text/plain;BASE64,aGVsbG8gd29ybGQ%3D",
    ] {
        assert_eq!(wire.text("upload", json!({ "data": data })), "hello world", "{data}");
    }
    for words in ["some text", "data: one, two", "data:image/png;base64,a"] {
        let refusal = wire.refusal("upload", json!({ "data": words }));
        assert!(refusal.contains("expected padded base64"), "{refusal}");
    }
}

#[test]
fn a_file_has_its_name_and_its_type() {
    let mut wire = connect(server![download, latest].build());
    let mut file = |name: &str, data: &[u8]| {
        wire.call("download", json!({ "name": name, "data": data }))["content"][0]["resource"]
            .take()
    };
    let uri = "attachment://result/Q1%20%2F%20caf%C3%A9%3F.csv";
    assert_eq!(
        file("Q1 / café?.csv", b"a,b"),
        json!({ "uri": uri, "mimeType": "text/csv", "text": "a,b" })
    );
    assert_eq!(file("latin.csv", b"caf\xe9")["blob"], "Y2Fm6Q==");
    for source in ["index.ts", "main.go", "run.sh", "Makefile", ".gitignore"] {
        let sent = file(source, b"let a;");
        assert_eq!((&sent["mimeType"], &sent["text"]), (&json!("text/plain"), &json!("let a;")));
    }
    assert_eq!(file("paper.pdf", b"%PDF-1.4")["blob"], "JVBERi0xLjQ=");
    assert_eq!(file("zeros", b"\0\0\0")["blob"], "AAAA");
    assert_eq!(file("picture", PNG)["mimeType"], "image/png");
    let sheet = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet";
    assert_eq!(file("sums.xlsx", b"PK\x03\x04")["mimeType"], sheet);
    let read = json!({ "uri": "reports://latest", "mimeType": "text/csv", "text": "a,b" });
    assert_eq!(wire.read("reports://latest"), read);
}

//! Documents as generators write them, from Swagger 2 to OpenAPI 3.2.

use axum::{
    body::Bytes,
    http::{Response, request::Parts},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use mcp_runtime::{Upstream, prelude::*, testing::Client};
use serde_json::{Value, json};

use super::Api;

mcp_runtime::openapi!(
    Sky = "documents/habits.yaml",
    except = ["elsewhere"],
    preset = ["api-version", "x-tenant"],
    tools = { "searchLogs": (read_only) },
);
mcp_runtime::openapi!(Uploads = "documents/habits.yaml", only = ["elsewhere"]);
mcp_runtime::openapi!(Ferries = "documents/swagger.yaml");
mcp_runtime::openapi!(Choir = "documents/frameworks.yaml");

const PNG: &str = "iVBORw0KGgo=";

struct Session {
    api: Api,
    client: Client,
}

impl Session {
    async fn start() -> Self {
        Self::new(Api::start().await, Api::upstream)
    }

    fn new(api: Api, sky: impl FnOnce(&Api) -> Upstream<Sky>) -> Self {
        let server = server![Sky, Uploads, Ferries].state(sky(&api));
        let server = server.state(api.upstream::<Uploads>()).state(api.upstream::<Ferries>());
        Self { client: Client::new(server.build().unwrap()), api }
    }

    /// `base` follows the origin in the URL of the `Upstream`.
    async fn choir(base: &str) -> Self {
        let api = Api::start().await;
        let upstream = Upstream::<Choir>::new(format!("{}{base}", api.url)).unwrap();
        Self { client: Client::new(server![Choir].state(upstream).build().unwrap()), api }
    }

    async fn sent(&self, tool: &str, arguments: Value) -> (Parts, Bytes) {
        let result = self.client.call(tool, arguments).await.unwrap();
        assert!(!result.is_error(), "{}", result.text());
        self.api.last()
    }

    async fn uri(&self, tool: &str, arguments: Value) -> String {
        self.sent(tool, arguments).await.0.uri.to_string()
    }

    async fn refused(&self, tool: &str, arguments: Value) -> String {
        let result = self.client.call(tool, arguments).await.unwrap();
        assert_eq!((result.is_error(), self.api.count()), (true, 0), "{}", result.text());
        result.text()
    }

    async fn echoes(&self, tool: &str, body: Value) {
        let (_, sent) = self.sent(tool, json!({ "body": body })).await;
        assert_eq!(serde_json::from_slice::<Value>(&sent).unwrap(), body);
    }

    /// Each part, from its name on, with `|` for a line break.
    async fn parts(&self, tool: &str, arguments: Value) -> Vec<String> {
        let (request, body) = self.sent(tool, arguments).await;
        let media_type = request.headers["content-type"].to_str().unwrap();
        let boundary = media_type.strip_prefix("multipart/form-data; boundary=").unwrap();
        let body = String::from_utf8_lossy(&body).replace("\r\n", "|").replace('"', "");
        let parts = body.split(boundary).filter_map(|part| part.split_once("; name="));
        parts.map(|(_, part)| part.trim_end_matches("|--").replace("Content-Type: ", "")).collect()
    }

    async fn arguments(&self, tool: &str) -> Value {
        let tools = self.client.tools().await.unwrap();
        tools.iter().find(|it| it.name() == tool).unwrap().json()["inputSchema"]["properties"]
            .clone()
    }
}

#[tokio::test]
async fn every_variant_can_be_sent_and_a_mixture_cannot() {
    let sky = Session::start().await;
    sky.echoes("untagged", json!({ "name": "Hale", "mirror": 5.1 })).await;
    sky.echoes("untagged", json!({ "name": "Lovell", "band": "L" })).await;
    sky.echoes("untagged", json!({ "name": "Webb", "band": "IR", "cooled": true })).await;
    sky.refused("untagged", json!({ "body": { "mirror": 1, "band": "L" } })).await;
}

#[tokio::test]
async fn a_parent_stands_for_its_subtypes_and_each_has_its_tag() {
    let sky = Session::start().await;
    let variants = &sky.arguments("subtypes").await["body"]["anyOf"];
    assert_eq!(variants[0]["properties"]["kind"]["enum"], json!(["icy"]));
    assert_eq!(variants[1]["properties"]["kind"]["enum"], json!(["gas"]));
    sky.echoes("subtypes", json!({ "kind": "gas", "name": "Saturn", "rings": true })).await;
    assert!(sky.refused("subtypes", json!({ "body": { "kind": "icy" } })).await.contains("period"));

    assert_eq!(sky.arguments("subtype").await["kind"]["enum"], json!(["icy"]));
    assert!(sky.refused("subtype", json!({ "period": 76 })).await.contains("kind"));
}

#[tokio::test]
async fn a_parameter_is_a_credential_only_where_the_operation_uses_that() {
    let with_key = |api: &Api| Upstream::new(format!("{}?pass=ours", api.url)).unwrap();
    let sky = Session::new(Api::start().await, with_key);
    assert_eq!(sky.arguments("usesKey").await, json!({}));
    assert_eq!(sky.uri("usesKey", json!({})).await, "/passes?pass=ours");
    assert_eq!(sky.uri("namesake", json!({ "pass": "ISS" })).await, "/passes?pass=ISS");
}

#[tokio::test]
async fn a_filter_that_would_vanish_is_refused_unless_the_tool_only_reads() {
    let sky = Session::start().await;
    for empty in [
        json!({ "nights": [] }),
        json!({ "domes": [] }),
        json!({ "domes": [""] }),
        json!({ "where": {} }),
        json!({ "where": { "id": 1, "tags": [] } }),
        json!({ "near": {} }),
        json!({ "near": { "star": null } }),
        json!({ "by": "" }),
    ] {
        let refusal = sky.refused("dropLogs", empty.clone()).await;
        assert!(refusal.contains("leave it out"), "{empty}: {refusal}");
    }
    assert_eq!(sky.uri("dropLogs", json!({ "note": "", "nights": null })).await, "/logs?note=");
    assert_eq!(sky.uri("findLogs", json!({ "nights": [] })).await, "/logs");
    assert_eq!(sky.uri("searchLogs", json!({ "nights": [] })).await, "/logs");
    assert!(sky.refused("upload", json!({ "darks": [] })).await.contains("leave it out"));
}

#[tokio::test]
async fn the_type_of_a_success_is_asked_for_as_it_is_written() {
    let sky = Session::start().await;
    for (tool, accept) in
        [("findLogs", "application/json; api-version=7"), ("download", "text/csv")]
    {
        assert_eq!(
            sky.sent(tool, json!({})).await.0.headers["accept"],
            format!("{accept}, */*;q=0.8")
        );
    }
}

#[tokio::test]
async fn declared_headers_are_told_but_never_a_cookie() {
    let api = Api::answering(|_| {
        let response = Response::builder().header("x-cursor", "c2").header("x-other", "1");
        response.header("set-cookie", "session=1").body("[]".into()).unwrap()
    });
    let sky = Session::new(api.await, Api::upstream);
    assert_eq!(sky.client.call("findLogs", ()).await.unwrap().text(), "[]\n200 OK\nX-Cursor: c2");
}

#[tokio::test]
async fn a_declared_redirect_is_the_result_and_its_target_is_sent_nothing() {
    let store = Api::start().await;
    let link = format!("{}/plates.csv?expires=9&signed=abc", store.url);
    let location = link.clone();
    let api = Api::answering(move |request| {
        let location = if request.method == "GET" { &location } else { "/logs/all" };
        Response::builder().status(302).header("location", location).body("Found".into()).unwrap()
    });
    let sky = Session::new(api.await, |api| api.upstream().bearer("for-the-api-alone"));
    for (tool, location) in [("download", &*link), ("dropLogs", "/logs/all")] {
        let result = sky.client.call(tool, ()).await.unwrap();
        assert_eq!(
            (result.is_error(), result.text()),
            (false, format!("302 Found\nLocation: {location}"))
        );
    }
    assert_eq!((sky.api.count(), store.count()), (2, 0));
}

#[tokio::test]
async fn any_method_is_sent_with_any_body_that_it_declares() {
    let sky = Session::start().await;
    assert_eq!(sky.sent("findLogs", json!({ "limit": 3 })).await.1, r#"{"limit":3}"#);
    assert_eq!(sky.sent("findLogs", json!({})).await.1, "");
    let (request, body) =
        sky.sent("queryLogs", json!({ "all": { "dome": "N" }, "body": "M31" })).await;
    assert_eq!(
        format!("{} {} {body:?}", request.method, request.uri),
        r#"QUERY /logs?dome=N b"M31""#
    );
    assert_eq!(sky.sent("purgeLogs", json!({})).await.0.method, "PURGE");
}

#[tokio::test]
async fn files_have_their_bytes_a_type_and_a_name() {
    let sky = Session::start().await;
    let text = |text| BASE64_STANDARD.encode(text);
    let arguments = json!({ "plate": PNG, "darks": [text("a"), text("b")], "table": "x,y" });
    assert_eq!(
        sky.parts("upload", arguments).await,
        [
            "plate; filename=plate.png|image/png||\u{fffd}PNG|\u{1a}\n",
            "darks; filename=darks-1.tsv|text/tab-separated-values||a",
            "darks; filename=darks-2.tsv|text/tab-separated-values||b",
            "table; filename=table.csv|text/csv||x,y",
        ]
    );
    let arguments = json!({ "flat__file": text("# A"), "flat__filename": "Süd.md" });
    assert_eq!(sky.parts("upload", arguments).await, ["flat; filename=Süd.md|text/markdown||# A"]);
    assert_eq!(sky.parts("upload", json!({ "flat": "a:b" })).await, ["flat||a:b"]);
    let arguments = json!({ "scan": text("raw"), "title": "M1" });
    assert_eq!(
        sky.parts("eitherUpload", arguments).await,
        ["scan; filename=scan|application/octet-stream||raw", "title||M1"]
    );

    for (arguments, problem) in [
        (json!({ "plate": PNG, "plate__filename": "../a.png" }), "without a folder"),
        (json!({ "plate": PNG, "plate__filename": "a\r\nX: 1" }), "cannot be the name of a file"),
        (json!({ "plate__filename": "a.png" }), "is not given"),
        (json!({ "darks": [PNG, PNG], "darks__filename": ["a"] }), "one name for each"),
    ] {
        let refusal = sky.refused("upload", arguments).await;
        assert!(refusal.contains(problem), "{refusal}");
    }
}

#[tokio::test]
async fn a_long_list_in_a_multipart_body_is_sent() {
    let sky = Session::start().await;
    assert_eq!(sky.parts("upload", json!({ "labels": vec![""; 25_000] })).await.len(), 25_000);
}

#[tokio::test]
async fn cookies_and_content_headers_are_arguments() {
    let sky = Session::new(Api::start().await, |api| api.upstream().header("Cookie", "seat=ours"));
    let arguments = json!({ "Content-Range": "bytes 0-1/9", "site": "a=; seat=1", "seat": "2" });
    let (request, _) = sky.sent("resume", arguments).await;
    assert_eq!(request.headers["content-range"], "bytes 0-1/9");
    assert_eq!(request.headers["cookie"], "site=a=%3B%20seat=1; seat=ours");
    let refusal = sky.refused("resume", json!({ "Content-Range": "två", "site": "a" })).await;
    assert!(refusal.ends_with("must be ASCII, and 'å' is not"), "{refusal}");
}

#[tokio::test]
async fn reserved_characters_stay_unless_they_would_end_the_value() {
    let sky = Session::start().await;
    let arguments = json!({ "chart": "north/a:b c?#%2e", "back": "https://x/?a=1&b#" });
    assert_eq!(
        sky.uri("reserved", arguments).await,
        "/charts/north/a:b%20c%3F%23%252e?back=https://x/?a=1%26b%23"
    );
    for chart in ["a/../../b", "/a", "a/./b", "a//b"] {
        assert!(sky.refused("reserved", json!({ "chart": chart })).await.contains("another path"));
    }
}

#[tokio::test]
async fn a_path_in_the_syntax_of_a_router_is_filled_in() {
    let arguments = json!({ "dome": "N", "slit": 2, "night": "20310101" });
    assert_eq!(Session::start().await.uri("routed", arguments).await, "/domes/N/slits/2/20310101");
}

#[tokio::test]
async fn the_server_of_an_operation_replaces_the_base_path_and_never_the_origin() {
    for (base, expected) in
        [("/v4", "/beta/seeing"), ("/gate/v4/", "/gate/beta/seeing"), ("", "/beta/seeing")]
    {
        let sky = Session::new(Api::start().await, |api| {
            Upstream::new(format!("{}{base}", api.url)).unwrap()
        });
        assert_eq!(sky.uri("nearby", json!({})).await, expected);
        assert_eq!(sky.uri("elsewhere", json!({})).await, "/seeing");
    }
}

#[tokio::test]
async fn the_server_of_an_operation_holds_whichever_of_the_documents_the_upstream_is() {
    for (base, tool, expected) in [
        ("/api/v1", "onlyNew", "/api/v2/songs"),
        ("/gate/api/v2", "onlyNew", "/gate/api/v2/songs"),
        ("/api/v1", "outside", "/v1/songs"),
        ("/gate/api/v2", "outside", "/gate/v1/songs"),
        ("/gate/v1", "outside", "/gate/v1/songs"),
    ] {
        assert_eq!(Session::choir(base).await.uri(tool, json!({})).await, expected, "{base}");
    }
}

#[tokio::test]
async fn an_operation_without_security_uses_no_key_where_the_others_state_theirs() {
    let choir = Session::choir("?key=ours").await;
    assert_eq!(choir.uri("dropSongs", json!({ "key": "minor" })).await, "/songs?key=minor");
    assert_eq!(choir.uri("editSinger", json!({})).await, "/singers?key=ours");
}

#[tokio::test]
async fn a_body_that_may_be_json_is_multipart_only_for_a_file() {
    let choir = Session::choir("").await;
    let fields = json!({
        "login": "José", "portrait": null, "voice": null, "home": { "city": "Lund" }, "parts": [], "extra": [1],
    });
    let (request, body) = choir.sent("editSinger", fields.clone()).await;
    assert_eq!(request.headers["content-type"], "application/json");
    assert_eq!(serde_json::from_slice::<Value>(&body).unwrap(), fields);
    assert_eq!(
        choir.parts("editSinger", json!({ "portrait": null, "demo": "bGE=" })).await,
        ["portrait||", "demo; filename=demo|application/octet-stream||la"]
    );
}

#[tokio::test]
async fn a_parameter_can_fix_the_media_types_and_a_nullable_body_is_optional() {
    let choir = Session::choir("").await;
    let (request, _) = choir.sent("audition", json!({ "piece": "Ave" })).await;
    assert_eq!(request.headers["accept"], "application/vnd.choir.v3+json, */*;q=0.8");
    assert_eq!(request.headers["content-type"], "application/vnd.choir.v3+json");
    assert_eq!(choir.sent("audition", json!({})).await.1, "");
}

#[tokio::test]
async fn a_preset_parameter_is_no_argument_and_must_be_set() {
    let versioned = |api: &Api| Upstream::new(format!("{}?api-version=7", api.url)).unwrap();
    let sky = Session::new(Api::start().await, |api| versioned(api).header("X-Tenant", "eso"));
    assert_eq!(sky.arguments("versioned").await, json!({}));
    assert_eq!(sky.uri("versioned", json!({})).await, "/tenants?api-version=7");
    let sky = Session::new(Api::start().await, versioned);
    assert!(sky.refused("versioned", json!({})).await.contains("does not set `X-Tenant`"));
}

#[tokio::test]
async fn swagger_2_is_served() {
    let ferries = Session::start().await;
    let list = json!(["a", "b"]);
    let arguments =
        json!({ "port": "Oban", "seats": 2, "days": list, "decks": list, "tabs": list });
    let (request, _) = ferries.sent("sailings", arguments).await;
    assert_eq!(request.uri, "/sailings/Oban?seats=2&days=a,b&decks=a&decks=b&tabs=a%09b");
    assert_eq!(request.headers["accept"], "application/json; v=3, */*;q=0.8");
    assert!(
        ferries.refused("sailings", json!({ "port": "Oban", "seats": 0 })).await.contains("seats")
    );

    ferries
        .echoes("addVessel", json!({ "class": "Catamaran", "captain": null, "knots": 30 }))
        .await;
    assert_eq!(
        ferries.sent("book", json!({ "name": "A B", "pets": list })).await.1,
        "name=A%20B&pets=a,b"
    );
    let arguments = json!({ "permit": "b2s=", "permit__filename": "a.txt", "holder": "Ada" });
    assert_eq!(
        ferries.parts("permit", arguments).await,
        ["permit; filename=a.txt|text/plain||ok", "holder||Ada"]
    );
}

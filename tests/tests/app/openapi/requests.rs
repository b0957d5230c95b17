//! What the API is sent.

use mcp_runtime::{Caller, Error, Upstream};
use serde_json::{json, value::RawValue};

use super::{Api, client};

#[tokio::test]
async fn each_style_is_written_as_openapi_says() {
    let (api, list, color) = (Api::start().await, json!(["a", "b,c"]), json!({ "G": 2, "R": 1 }));
    let arguments = json!({
        "simple": list, "label": list, "matrix": list, "fields": color,
        "form": list, "commas": list, "spaces": list, "pipes": list, "spread": color,
        "deep": { "a": { "b": [true, "&"] } }, "json": color, "X-List": ["a", "b"], "X-Color": color,
    });
    let (request, _) = api.sent("styles", arguments).await;
    assert_eq!(
        request.uri.path(),
        "/styles/a,b%2Cc/.a.b%2Cc/;matrix=a;matrix=b%2Cc/;fields=G,2,R,1"
    );
    assert_eq!(
        request.uri.query().unwrap().split('&').collect::<Vec<_>>(),
        [
            "form=a",
            "form=b%2Cc",
            "commas=a,b%2Cc",
            "spaces=a%20b%2Cc",
            "pipes=a%7Cb%2Cc",
            "G=2",
            "R=1",
            "deep%5Ba%5D%5Bb%5D%5B0%5D=true",
            "deep%5Ba%5D%5Bb%5D%5B1%5D=%26",
            "json=%7B%22G%22%3A2%2C%22R%22%3A1%7D",
        ]
    );
    assert_eq!(request.headers["x-list"], "a,b");
    assert_eq!(request.headers["x-color"], "G=2,R=1");
}

#[tokio::test]
async fn a_value_stays_in_its_place() {
    let api = Api::start().await;
    let (request, _) = api.sent("getItem", json!({ "id": "a/b?c#%2e é", "q": "x&key=1+#" })).await;
    assert_eq!(request.uri, "/items/a%2Fb%3Fc%23%252e%20%C3%A9?q=x%26key%3D1%2B%23");
    assert_eq!(request.headers["accept"], "application/json, */*;q=0.8");

    for id in ["", ".", "..", "a/../b", r"..\b"] {
        assert!(api.refused("getItem", json!({ "id": id })).await.starts_with("argument `id`: "));
    }
    for (arguments, problem) in [
        (json!({ "id": "1", "X-Trace": "a\r\nX-Admin: 1" }), "line break"),
        (json!({ "id": "1", "filter": { "key": "mine" } }), r#"cannot set the key "key""#),
        (json!({ "id": "1", "filter": { "limit[0]": 0 } }), "cannot set the key"),
        (json!({ "id": "1", "q": "q".repeat(70_000) }), "too large"),
        (json!({ "id": "1".repeat(70_000) }), "URL of more than"),
    ] {
        let refusal = api.refused("getItem", arguments).await;
        assert!(refusal.contains(problem), "{refusal}");
    }
    for (name, value, problem) in [
        ("label", json!([]), "cannot be empty"),
        ("label", json!(["."]), "another path"),
        ("pipes", json!(["a|b"]), "separates items"),
        ("more", json!({ "R": 2 }), r#"cannot set the key "R""#),
        ("X-List", json!(["a,b"]), "separates items"),
        ("deep", json!({ "a][b": 1 }), "between brackets"),
    ] {
        let mut arguments =
            json!({ "simple": ["a"], "label": ["a"], "matrix": ["a"], "fields": { "R": 1 } });
        arguments["spread"] = json!({ "R": 1 });
        arguments[name] = value;
        let refusal = api.refused("styles", arguments).await;
        assert!(refusal.contains(problem), "{refusal}");
    }
}

#[tokio::test]
async fn arguments_are_checked_and_repaired_like_those_of_a_function() {
    let api = Api::start().await;
    let arguments = json!({ "id": "1", "limit": "5", "q": null, "since_lt": "x" });
    assert_eq!(api.sent("getItem", arguments).await.0.uri, "/items/1?limit=5&since%3C=x");
    assert_eq!(
        api.sent("getItem", json!({ "id": "1", "since<": "x" })).await.0.uri,
        "/items/1?since%3C=x"
    );
    let (_, body) =
        api.sent("addPet", json!({ "body": r#"{"kind": "dog", "barks": "true"}"# })).await;
    assert_eq!(body, r#"{"kind":"dog","barks":true}"#);

    for (tool, arguments, problem) in [
        ("getItem", json!({ "id": "1", "limit": 0 }), "limit"),
        ("getItem", json!({ "id": "1", "limt": 1 }), "did you mean `limit`"),
        ("getItem", json!({ "id": "1", "key": "mine" }), "key"),
        ("getItem", json!({}), "id"),
        ("editItem", json!({ "id__path": "1", "owner": { "age": 1.5 } }), "owner.age"),
        ("addPet", json!({ "body": { "kind": "cat", "barks": true } }), "barks"),
    ] {
        let refusal = api.refused(tool, arguments).await;
        assert!(refusal.contains(problem), "{refusal}");
    }
}

#[tokio::test]
async fn a_json_body_keeps_null_and_digits_and_takes_the_names_that_clash() {
    let api = Api::start().await;
    let arguments = r#"{"id__path": "1", "note__query": "q", "note__header": "h", "id": "2", "note": null,
        "size": 0.12345678901234567890123, "parent": null, "owner": {"name": null, "age": null}}"#;
    let arguments = RawValue::from_string(arguments.replace('\n', "")).unwrap();
    api.client().call("editItem", arguments).await.unwrap();
    let (request, body) = api.last();
    assert_eq!((request.method.as_str(), &*request.uri.to_string()), ("PATCH", "/items/1?note=q"));
    assert_eq!(request.headers["note"], "h");
    assert_eq!(request.headers["content-type"], "application/merge-patch+json");
    assert_eq!(
        body,
        r#"{"id":"2","note":null,"size":0.12345678901234567890123,"owner":{"name":null}}"#
    );

    assert_eq!(api.sent("editItem", json!({ "id__path": "1" })).await.1, "{}");
    assert_eq!(api.sent("list", json!({ "body": ["a"] })).await.1, r#"["a"]"#);
    assert_eq!(
        api.sent("open", json!({ "name": "a", "more": "1" })).await.1,
        r#"{"name":"a","more":1}"#
    );
    let (request, body) = api.sent("list", json!({})).await;
    assert!(body.is_empty() && !request.headers.contains_key("content-type"));
}

#[tokio::test]
async fn forms_files_and_bytes_are_sent() {
    let api = Api::start().await;
    let arguments =
        json!({ "to": "+1 &", "tags": ["a", "b"], "color": { "R": 1 }, "deep": { "G": 2 } });
    let (request, body) = api.sent("form", arguments).await;
    assert_eq!(request.headers["content-type"], "application/x-www-form-urlencoded");
    assert_eq!(body, "to=%2B1%20%26&tags=a&tags=b&color=%7B%22R%22%3A1%7D&deep%5BG%5D=2");
    assert_eq!(api.sent("form", json!({})).await.1, "");
    assert_eq!(
        api.refused("form", json!({ "tags": ["a"] })).await,
        "argument `tags`: needs `to` beside it"
    );

    let arguments = json!({ "title": "é", "color": { "R": 1 }, "file": "YSxi" });
    let (request, body) = api.sent("upload", arguments).await;
    let content_type = request.headers["content-type"].to_str().unwrap();
    let boundary = content_type.strip_prefix("multipart/form-data; boundary=").unwrap();
    assert_eq!(
        str::from_utf8(&body).unwrap().replace(boundary, "").replace("\r\n", "|"),
        "--|Content-Disposition: form-data; name=\"title\"||é|\
         --|Content-Disposition: form-data; name=\"color\"|Content-Type: application/json||{\"R\":1}|\
         --|Content-Disposition: form-data; name=\"file\"; filename=\"file.csv\"|Content-Type: text/csv||a,b|----|"
    );

    assert_eq!(api.sent("bytes", json!({ "body": "AP8=" })).await.1, [0, 255][..]);
    assert!(api.refused("bytes", json!({ "body": "not base64!" })).await.contains("base64"));
}

#[tokio::test]
async fn what_the_upstream_sets_wins_and_nothing_of_the_client_is_passed_on() {
    let api = Api::start().await;
    let upstream = Upstream::new(format!("{}/v1/?q=ours&org=1", api.url)).unwrap();
    let client = client(upstream.bearer("server\n").header("x-trace", "ours"));
    let client = client.with_header("Authorization", "Bearer client").with_header("Cookie", "a=1");
    let arguments = json!({ "id": "1", "q": "x", "X-Trace": "x", "filter": { "org[]": 2 } });
    client.call("getItem", arguments).await.unwrap();
    let (request, _) = api.last();
    assert_eq!(request.uri, "/v1/items/1?q=ours&org=1");
    let mut headers: Vec<_> = request.headers.iter().map(|(name, _)| name.as_str()).collect();
    headers.sort_unstable();
    assert_eq!(
        headers,
        ["accept", "accept-encoding", "authorization", "host", "user-agent", "x-trace"]
    );
    assert_eq!(request.headers["authorization"], "Bearer server");
    assert_eq!(request.headers["x-trace"], "ours");

    let upstream = Upstream::new(api.url.replace("//", "//ada:p%40ss@") + "?key=secret").unwrap();
    assert!(!["secret", "p%40ss"].iter().any(|secret| format!("{upstream:?}").contains(secret)));
    super::client(upstream).call("answer", json!({ "how": "so" })).await.unwrap();
    assert_eq!(api.last().0.headers["authorization"], "Basic YWRhOnBAc3M=");
}

#[tokio::test]
async fn prepare_adds_the_credentials_of_each_caller() {
    let api = Api::start().await;
    let client = client(api.upstream().bearer("server").prepare(|mut request, ctx| async move {
        let key = ctx.caller().and_then(|caller| caller.secret("api"));
        let key = key.ok_or_else(|| Error::invalid_params("sign in first"))?;
        request.headers.insert("authorization", key.parse().map_err(Error::other)?);
        Ok(request)
    }));
    assert_eq!(client.call("list", json!({ "body": [] })).await.unwrap().text(), "sign in first");
    assert_eq!(api.count(), 0);

    let client = client.with_caller(Caller::new("ada").with_secret("api", "hers"));
    client.call("list", json!({ "body": [] })).await.unwrap();
    let (request, body) = api.last();
    assert_eq!(
        (&request.headers["authorization"], &body[..]),
        (&"hers".try_into().unwrap(), &b"[]"[..])
    );
}

#[tokio::test]
async fn a_wrong_upstream_says_what_is_wrong_without_its_secret() {
    for url in
        ["api.example/v1?key=secret", "ftp://api.example?key=secret", "https://api.example/{v}"]
    {
        let error = Upstream::<()>::new(url).unwrap_err().to_string();
        assert!(error.contains("URL is not like") && !error.contains("secret"), "{error}");
    }
    let api = Api::start().await;
    let result = client(api.upstream().bearer("sec\nret")).call("list", ()).await.unwrap();
    assert!(result.text().contains("`Authorization` has a control character"));
    assert_eq!(api.count(), 0);
}

#[tokio::test]
async fn bytes_go_as_the_type_that_they_have_if_the_operation_takes_it() {
    let (api, png, pdf) = (Api::start().await, "iVBORw0KGgo=", "JVBERi0xLjQK");
    for (bytes, media_type) in [(png, "image/png"), (pdf, "application/octet-stream")] {
        let (request, _) = api.sent("bytes", json!({ "body": bytes })).await;
        assert_eq!(request.headers["content-type"], media_type);
    }
    let (_, body) = api.sent("upload", json!({ "scan": pdf })).await;
    let body = str::from_utf8(&body).unwrap();
    assert!(body.contains("filename=\"scan.pdf\"\r\nContent-Type: application/pdf"), "{body}");
}

#[tokio::test]
async fn a_part_is_named_as_browsers_do_and_its_name_adds_no_header() {
    let api = Api::start().await;
    let (_, body) = api.sent("upload", json!({ "prénom usuel": "Ada" })).await;
    assert!(str::from_utf8(&body).unwrap().contains("; name=\"prénom usuel\"\r\n"));
    for name in ["a\"; filename=\"b", "a\r\nContent-Type: text/html", "a\\"] {
        let refusal = api.refused("upload", json!({ name: "x" })).await;
        assert!(refusal.contains("cannot be the name of a part"), "{refusal}");
    }
}

//! What is hidden where the API repeats what `Upstream` has sent.

use axum::http::Response;
use mcp_runtime::Upstream;
use serde_json::json;

use super::{Api, Requests, client};

/// What the client reads of an answer with this `status` and `body`.
async fn read(
    status: u16,
    body: &str,
    upstream: impl FnOnce(&str) -> Upstream<Requests>,
) -> String {
    let body = body.to_owned();
    let answer = move |_: &_| Response::builder().status(status).body(body.clone().into()).unwrap();
    let api = Api::answering(answer).await;
    let result = client(upstream(&api.url)).call("answer", json!({ "how": "it" })).await.unwrap();
    result.text().trim_start_matches("the API answered 400 Bad Request: ").to_owned()
}

fn at(url: impl AsRef<str>) -> Upstream<Requests> {
    Upstream::new(url).unwrap()
}

#[tokio::test]
async fn a_credential_is_hidden_in_any_escaping() {
    for spelling in [
        "a/b+c&d%é😀=",
        r"a\/b\u002Bc\u0026d%\u00e9\ud83d\ude00=",
        "a%2Fb%2bc%26d%25%C3%A9%F0%9F%98%80%3D",
        "a%252Fb%252Bc%2526d%2525é😀%253D",
        "a&#x2F;b&#43;c&amp;d%&#233;😀&equals;",
        r"\x61\\\/b%2Bc\u0026amp;d%é😀=",
    ] {
        for status in [200, 400] {
            let login = |url: &str| at(url.replace("//", "//me:a%2Fb+c&d%25é😀=@"));
            assert_eq!(
                read(status, &format!("<{spelling}>"), login).await,
                "<[hidden]>",
                "{spelling}"
            );
        }
    }
}

#[tokio::test]
async fn a_failure_hides_the_bearer_and_the_login_at_any_length() {
    let body = "bad token k9 (Bearer%20k9) in k9s";
    let bearer = |url: &str| at(url).bearer("k9");
    assert_eq!(read(400, body, bearer).await, "bad token [hidden] (Bearer%20[hidden]) in k9s");
    assert_eq!(read(200, body, bearer).await, body);
    let login = |url: &str| at(url.replace("//", "//ops:pw1@"));
    assert_eq!(read(400, "ops:pw1 is b3BzOnB3MQ==", login).await, "[hidden]:[hidden] is [hidden]");
}

#[tokio::test]
async fn a_failure_hides_all_that_is_long_and_a_success_only_credentials() {
    let upstream = |url: &str| {
        let upstream = at(format!("{url}/hooks/T0K3N-77?org=north-wind&access_token=q-1234567"));
        upstream
            .header("X-Region", "eu-west-9")
            .header("X-Auth-Token", "h-1234567")
            .header("X-V", "v7")
    };
    let body = "/hooks/T0K3N-77/it T0K3N-77 north-wind eu-west-9 v7 q-1234567 h-1234567";
    assert_eq!(
        read(400, body, upstream).await,
        "/[hidden]/it [hidden] [hidden] [hidden] v7 [hidden] [hidden]"
    );
    assert_eq!(
        read(200, body, upstream).await,
        "/hooks/T0K3N-77/it T0K3N-77 north-wind eu-west-9 v7 [hidden] [hidden]"
    );
}

#[tokio::test]
async fn the_link_to_a_next_page_is_told_without_its_key() {
    let api = Api::answering(|request| {
        let link = format!("</a,b>; rel=prev, <{}&p=2>; title=x; REL=\"last next\"", request.uri);
        Response::builder().header("link", link).body("[1]".into()).unwrap()
    })
    .await;
    let client = client(at(format!("{}?appkey=0123456789", api.url)));
    assert_eq!(
        client.call("answer", json!({ "how": "it" })).await.unwrap().text(),
        "[1]\n200 OK\nLink: </a,b>; rel=prev, </answer/it?appkey=[hidden]&p=2>; title=x; REL=\"last next\"\n\
         There is a next page, at the link whose `rel` is `next`."
    );
}

//! A value that was sent reaches the handler whole, or the call is refused.

use std::path::PathBuf;

use chrono::NaiveDate;
use mcp_runtime::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Number, Value, json};
use tests::wire::Wire;

use crate::client::{Client, connect};

type Change<T> = Option<Option<T>>;

#[derive(Debug, Deserialize, JsonSchema)]
struct Seats {
    row: u8,
    seat: u8,
}

#[derive(Debug, Deserialize, JsonSchema)]
struct Evening {
    day: NaiveDate,
}

#[derive(Debug, Deserialize, JsonSchema)]
struct Remarks {
    remark: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
struct Ticket {
    holder: Change<String>,
    #[serde(flatten)]
    seats: Option<Seats>,
    #[serde(flatten)]
    evening: Option<Evening>,
    #[serde(flatten)]
    remarks: Remarks,
}

/// Cancels tickets.
#[tool]
fn cancel(tickets: Vec<Ticket>) -> String {
    let show = |Ticket { holder, seats, evening, remarks }: Ticket| {
        let seats = seats.map(|seats| (seats.row, seats.seat));
        format!("{holder:?} {seats:?} {:?} {:?}", evening.map(|it| it.day), remarks.remark)
    };
    tickets.into_iter().map(show).collect::<Vec<_>>().join("; ")
}

#[data]
#[serde(untagged)]
enum Venue {
    Numbered { hall: u8 },
    Named { stage: String },
}

#[data]
struct Run {
    opens: NaiveDate,
    closes: NaiveDate,
}

#[data]
struct Show {
    #[serde(flatten)]
    venue: Venue,
    #[serde(flatten)]
    run: Option<Run>,
}

#[data]
#[serde(tag = "do", rename_all = "lowercase")]
enum Order {
    Strike { show: Show },
    Pay { amount: Number },
}

/// Strikes a show.
#[tool]
fn strike(show: Option<Show>, order: Option<Order>) -> String {
    json!([show, order]).to_string()
}

/// Lists the takings.
#[resource(uri = "till://takings")]
fn takings() -> Vec<f64> {
    vec![1.0, f64::NAN]
}

#[data(input)]
struct Folder(PathBuf);

/// Reads posters.
#[resource(uri = "posters://all{?file,more*,folder,title}")]
fn posters(
    #[arg(default = "/srv/default.png")] file: PathBuf,
    more: Option<Vec<PathBuf>>,
    folder: Option<Folder>,
    title: Option<String>,
) -> String {
    json!([file, more, folder.map(|it| it.0), title]).to_string()
}

/// Reads any file.
#[resource(uri = "posters://any{?file}")]
fn any_poster(#[arg(any_path)] file: Option<PathBuf>) -> String {
    json!(file).to_string()
}

#[data(input)]
struct Preview {
    is_preview: bool,
    audience: u8,
}

#[data(input)]
struct Booth {
    #[serde(flatten)]
    seats: Seats,
}

/// Opens the doors.
#[tool]
fn open(preview: Option<Meta<Preview>>, booth: Option<Meta<Booth>>) -> String {
    let preview = preview.map(|Meta(it)| (it.is_preview, it.audience));
    format!("{preview:?} {:?}", booth.map(|Meta(it)| it.seats.row))
}

/// Rates a show.
#[tool]
fn rate(ctx: RequestContext) -> mcp_runtime::Result<()> {
    ctx.set_result_meta("com.example/stars", [f64::NAN])
}

fn wire() -> Wire {
    connect(server![cancel, strike, open, rate, takings, posters, any_poster].build())
}

#[test]
fn with_derives_of_its_own_a_flattened_option_is_whole_or_absent() {
    let tickets = json!([
        {},
        { "remark": "late" },
        { "row": 1, "seat": 2 },
        { "day": "2026-05-01", "row": null, "seat": null, "holder": null },
    ]);
    assert_eq!(
        wire().text("cancel", json!({ "tickets": tickets })),
        "None None None None; None None None Some(\"late\"); None Some((1, 2)) None None; \
         Some(None) None Some(2026-05-01) None"
    );
}

#[test]
fn with_derives_of_its_own_a_part_of_a_flattened_option_is_refused() {
    let mut wire = wire();
    let whole = json!({ "row": 1, "seat": 2, "day": "2026-05-01" });
    for (ticket, refusal) in [
        (json!({ "row": 1 }), "`tickets[2].row`: needs `seat` (an integer) beside it"),
        (json!({ "seat": 1, "remark": "x" }), "`tickets[2].seat`: needs `row` (an integer)"),
        (json!({ "day": "2026-05-01", "row": 1 }), "`tickets[2].row`: needs `seat`"),
        (json!({ "day": "2026-05-32" }), "`tickets[2].day`: expected a date"),
    ] {
        let said = wire.refusal("cancel", json!({ "tickets": [whole, {}, ticket, whole] }));
        assert!(said.contains(refusal), "{said}");
    }
}

#[test]
fn a_bad_date_in_a_flattened_option_is_named_by_its_field() {
    let mut wire = wire();
    let good = json!({ "stage": "main", "opens": "2026-04-01", "closes": "2026-04-30" });
    assert_eq!(wire.json("strike", json!({ "show": good }))[0], good);
    for field in ["opens", "closes"] {
        let mut show = good.clone();
        show[field] = "2026-04-31".into();
        let problem =
            r#"expected a date, such as "2026-03-04", found "2026-04-31" (input is out of range)"#;
        assert_eq!(
            wire.refusal("strike", json!({ "show": show })),
            format!("invalid argument `show.{field}`: {problem}")
        );
        assert_eq!(
            wire.refusal("strike", json!({ "order": { "do": "strike", "show": show } })),
            format!("invalid argument `order.show.{field}`: {problem}")
        );
    }
}

#[test]
fn an_integer_is_not_rounded_inside_a_tagged_enum() {
    let paid =
        wire().as_written("strike", r#"{"order":{"do":"pay","amount":36893488147419103233}}"#);
    // It is exact where another crate has turned on `serde_json/arbitrary_precision`.
    let (Ok(said) | Err(said)) = &paid;
    assert!(said.contains("36893488147419103233"), "{paid:?}");
}

#[test]
fn a_nan_in_a_resource_is_an_error() {
    let error = wire().read_error("till://takings");
    assert!(error["message"].as_str().unwrap().contains("`[1]`: NaN is not a finite"), "{error}");
}

#[test]
fn a_nan_in_the_meta_of_a_result_is_an_error() {
    let refusal = wire().refusal("rate", json!({}));
    assert!(refusal.contains("NaN is not a finite"), "{refusal}");
}

#[test]
fn an_optional_meta_is_none_only_if_none_of_it_was_sent() {
    let mut wire = wire();
    for (meta, said) in [
        (json!({ "other": 1, "audience": null }), "None None"),
        (
            json!({ "is_preview": true, "audience": 9, "row": 1, "seat": 2 }),
            "Some((true, 9)) Some(1)",
        ),
        (json!({ "is_preview": 1, "audience": 9 }), "invalid `_meta` entry `is_preview`"),
        (json!({ "audience": 9 }), "invalid `_meta` entry: missing field `is_preview`"),
        (json!({ "row": "front", "seat": 2 }), "invalid `_meta` entry: invalid type"),
    ] {
        let result = wire.result("tools/call", json!({ "name": "open", "_meta": meta }));
        assert!(result["content"][0]["text"].as_str().unwrap().starts_with(said), "{result}");
    }
}

#[test]
fn a_path_is_screened_in_a_query_too() {
    let mut wire = wire();
    for query in ["file=..%2Fkeys", "file=%2Fetc", "more=a&more=..", "folder=a%2F..%2F.."] {
        let error = wire.read_error(&format!("posters://all?{query}"));
        assert!(error["message"].as_str().unwrap().contains("could lead outside"), "{error}");
    }
    let mut read = |uri| -> Value { wire.read(uri)["text"].as_str().unwrap().parse().unwrap() };
    assert_eq!(
        read("posters://all?more=a%2Fb&title=..%2F"),
        json!(["/srv/default.png", ["a/b"], null, "../"])
    );
    assert_eq!(read("posters://any?file=..%2Fkeys"), "../keys");
}

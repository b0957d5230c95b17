//! An internally tagged enum with `#[data]` is read straight into its variant, and gives what serde's
//! own derive does.

use std::collections::BTreeMap;

use mcp_runtime::prelude::*;
use serde_json::{Value, json};

use crate::client::{Client, connect};

#[data]
#[derive(Debug)]
struct Place {
    city: String,
    #[serde(default)]
    floor: u8,
}

#[data]
#[derive(Debug)]
struct Nothing {}

#[data]
#[derive(Debug)]
#[serde(tag = "by")]
enum Travel {
    Foot,
    Train { line: u8 },
}

macro_rules! steps {
    ($($module:ident: $(#[$derive:meta])*;)*) => {$(
        mod $module {
            use super::*;

            #[data]
            $(#[$derive])*
            #[derive(Debug)]
            #[serde(tag = "op", rename_all = "snake_case", rename_all_fields = "camelCase")]
            pub(super) enum Step {
                Rest,
                #[serde(alias = "pause")]
                Wait { whole_minutes: u8, note: Option<Option<String>> },
                Visit(Place),
                Boxed(Box<Place>),
                Skip(Nothing),
                Count(BTreeMap<String, u8>),
                Go(Travel),
                Meet {
                    who: String,
                    #[serde(flatten)]
                    place: Place,
                },
                Repeat { steps: Vec<Self> },
                #[cfg(any())]
                Absent(NoSuchType),
            }

            /// Takes a step.
            #[tool]
            pub(super) fn take(step: Step) -> String {
                format!("{step:?}")
            }
        }
    )*};
}

steps! {
    direct: ;
    buffered: #[derive(serde::Deserialize)];
}

const VALID: [&str; 14] = [
    r#"{"op":"rest"}"#,
    r#"{"op":"wait","wholeMinutes":5}"#,
    r#"{"wholeMinutes":5, "op" : "pause"}"#,
    r#"{"note":"tea","op":"w\u0061it","wholeMinutes":5}"#,
    r#"{"op":"visit","city":"Leeds"}"#,
    r#"{"floor":2,"city":"Leeds","op":"boxed"}"#,
    r#"{"op":"skip"}"#,
    r#"{"a":1,"op":"count","b":2}"#,
    r#"{"op":"go","by":"Foot"}"#,
    r#"{"line":4,"by":"Train","op":"go"}"#,
    r#"{"op":"meet","city":"York","who":"Ada"}"#,
    r#"{"op":"repeat","steps":[]}"#,
    r#"{"op":"repeat","steps":[{"op":"rest"},{"steps":[{"op":"skip"}],"op":"repeat"}]}"#,
    r#"{"op":"count"}"#,
];

const SLOPPY: [&str; 14] = [
    r#"{"op":"wait","wholeMinutes":"5","note":null}"#,
    r#""{\"op\":\"visit\",\"city\":\"Leeds\"}""#,
    r#"{"op":"rest","city":null}"#,
    r#"{"op":"rest","extra":1}"#,
    r#"{"op":"skip","extra":1}"#,
    r#"{"op":"wait"}"#,
    r#"{"op":"wait","wholeMinutes":500}"#,
    r#"{"op":"wait","wholeMinutes":5,"op":"rest"}"#,
    r#"{"op":"Wait","wholeMinutes":5}"#,
    r#"{"wholeMinutes":5}"#,
    r#"{"op":7,"wholeMinutes":5}"#,
    r#"["wait",5]"#,
    r#""rest""#,
    "null",
];

#[test]
fn every_kind_of_variant_is_read_or_refused_as_by_serdes_derive() {
    for is_lenient in [false, true] {
        let [mut direct, mut buffered] = if is_lenient {
            [
                server![direct::take].ignore_unknown_arguments().build(),
                server![buffered::take].ignore_unknown_arguments().build(),
            ]
        } else {
            [server![direct::take].build(), server![buffered::take].build()]
        }
        .map(connect);
        for step in VALID.iter().chain(&SLOPPY) {
            let arguments = format!(r#"{{"step":{step}}}"#);
            let read = direct.as_written("take", &arguments);
            assert_eq!(read, buffered.as_written("take", &arguments), "{step}");
            assert!(read.is_ok() || !VALID.contains(step), "{step}: {read:?}");
        }
    }
}

#[test]
fn outside_a_call_it_is_read_by_serdes_derive() {
    for step in VALID.iter().chain(&SLOPPY) {
        let direct = serde_json::from_str::<direct::Step>(step);
        let buffered = serde_json::from_str::<buffered::Step>(step);
        assert_eq!(format!("{direct:?}"), format!("{buffered:?}"), "{step}");
    }
}

#[data]
#[derive(Debug)]
#[serde(tag = "kind")]
enum Reading {
    Wide { count: u128 },
    Fine { share: f32 },
    Dated { on: chrono::NaiveDate },
}

#[data]
struct Loose {
    #[schemars(with = "Value")]
    reading: Reading,
}

/// Records a reading.
#[tool]
fn record(reading: Option<Reading>, loose: Option<Loose>) -> String {
    format!("{:?}", reading.or(loose.map(|loose| loose.reading)))
}

#[test]
fn its_numbers_are_read_from_their_digits() {
    let mut wire = connect(server![record].build());
    let mut read =
        |reading: &str| wire.as_written("record", &format!(r#"{{"reading":{reading}}}"#));
    let wide = read(r#"{"kind":"Wide","count":25000000000000000001}"#);
    assert_eq!(wide.unwrap(), "Some(Wide { count: 25000000000000000001 })");
    // By way of an `f64` it would be 1.0.
    let fine = read(r#"{"kind":"Fine","share":1.00000005960464477539062500001}"#);
    assert_eq!(fine.unwrap(), "Some(Fine { share: 1.0000001 })");
}

#[test]
fn a_value_that_its_type_refuses_is_named() {
    let sent = json!({ "reading": { "kind": "Dated", "on": "2026-02-30" } });
    let refusal = connect(server![record].build()).refusal("record", sent);
    assert!(refusal.starts_with("invalid argument `reading.on`: expected"), "{refusal}");
}

#[test]
fn under_a_schema_that_is_not_its_own_serde_finds_the_variant() {
    let sent = json!({ "loose": { "reading": { "share": 0.5, "kind": "Fine" } } });
    let read = connect(server![record].build()).text("record", sent);
    assert_eq!(read, "Some(Fine { share: 0.5 })");
}

/// A date that is forgotten if it is none.
#[data(output)]
#[derive(Debug)]
#[serde(transparent)]
struct Lax(Option<Dated>);

#[data]
#[derive(Debug)]
struct Dated {
    on: chrono::NaiveDate,
    hour: u8,
}

impl<'de> serde::Deserialize<'de> for Lax {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Ok(Self(Dated::deserialize(from).ok()))
    }
}

#[data]
#[derive(Debug)]
#[serde(tag = "kind")]
enum Plan {
    Maybe(Lax),
}

/// Makes a plan.
#[tool]
fn plan(plan: Plan) -> String {
    format!("{plan:?}")
}

#[test]
fn a_variant_that_drops_its_error_is_still_held_to_the_schema() {
    let mut wire = connect(server![plan].build());
    let mut read = |hour: u16| {
        let sent = format!(r#"{{"plan":{{"kind":"Maybe","on":"2026-02-30","hour":{hour}}}}}"#);
        wire.as_written("plan", &sent)
    };
    assert_eq!(read(9).unwrap(), "Maybe(Lax(None))");
    assert!(read(900).unwrap_err().contains("`plan.hour`: must be at most 255"));
}

#[forbid(dead_code, non_snake_case)]
mod strict {
    use mcp_runtime::prelude::*;

    #[data]
    #[serde(tag = "kind")]
    #[expect(non_camel_case_types, reason = "the copies of the enum must not warn either")]
    pub(super) enum Level {
        low { by: u8 },
    }

    #[data]
    #[serde(tag = "kind")]
    pub(super) enum Status {
        Named { name: &'static str },
    }
}

#[test]
fn it_compiles_under_strict_lints_and_with_borrowed_text() {
    let strict::Level::low { by } = serde_json::from_str(r#"{"kind":"low","by":2}"#).unwrap();
    let strict::Status::Named { name } =
        serde_json::from_str(r#"{"kind":"Named","name":"up"}"#).unwrap();
    assert_eq!((by, name), (2, "up"));
}

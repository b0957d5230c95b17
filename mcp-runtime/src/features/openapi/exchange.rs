//! Sends a request, follows its redirects, and says after a failure whether the API may have acted.

use std::time::Duration;

use http::StatusCode;
use mcp_runtime_core::duration;
use reqwest::Request;

use super::{
    redirect::{self, MOST_REDIRECTS},
    response::{Answer, Reader},
};
use crate::{
    base::{Error, Result},
    outbound::Client,
};

/// What is known of a request's effect. A model that is told only of a failure sends it again.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    None,
    Unknown,
    Done,
}

impl Effect {
    fn of(status: StatusCode) -> Self {
        match status {
            StatusCode::SEE_OTHER => Self::Done,
            _ if status.is_success() => Self::Done,
            StatusCode::SWITCHING_PROTOCOLS | StatusCode::FOUND => Self::Unknown,
            StatusCode::NOT_IMPLEMENTED
            | StatusCode::SERVICE_UNAVAILABLE
            | StatusCode::HTTP_VERSION_NOT_SUPPORTED => Self::None,
            _ if status.is_server_error() => Self::Unknown,
            _ => Self::None,
        }
    }

    /// Keeps what is known to be done, whatever becomes of the request for its result.
    fn update(&mut self, effect: Self) {
        if *self != Self::Done {
            *self = effect;
        }
    }
}

pub(super) async fn run(
    client: &Client,
    request: Request,
    given_query: &str,
    mut reader: Reader,
    timeout: Duration,
) -> Result<Answer> {
    let only_reads = reader.operation.is_read_only;
    let mut effect = Effect::None;
    let sending = send(client, request, given_query, &mut reader, &mut effect);
    let outcome = tokio::time::timeout(timeout, sending).await.unwrap_or_else(|_| {
        let time = duration::display(timeout);
        Err(Error::unavailable(format!("the API did not answer within {time}")))
    });
    outcome.map_err(|error| match effect {
        _ if only_reads => error,
        Effect::None => error,
        Effect::Unknown => noted(&error, "it may still have acted on the request"),
        Effect::Done => noted(&error, "it has accepted the request, so do not send that again"),
    })
}

fn noted(error: &Error, note: &str) -> Error {
    let noted = Error::new(error.cause().clone(), format!("{}; {note}", error.message()));
    match std::error::Error::source(error) {
        Some(source) => noted.with_source(Error::from_standard(source)),
        None => noted,
    }
}

async fn send(
    client: &Client,
    mut request: Request,
    given_query: &str,
    reader: &mut Reader,
    effect: &mut Effect,
) -> Result<Answer> {
    let slot = client.slot(request.url()).await?;
    let added = redirect::added_pairs(request.url(), given_query);
    for _ in 0..=MOST_REDIRECTS {
        let copy = request.try_clone().ok_or_else(|| Error::fault("the body is not in memory"))?;
        effect.update(Effect::Unknown);
        // The URL's query may hold a credential.
        let response = match slot.http.execute(copy).await.map_err(reqwest::Error::without_url) {
            Ok(response) => response,
            Err(error) if error.is_connect() => {
                effect.update(Effect::None);
                return Err(Error::unavailable("cannot reach the API").with_source(error));
            }
            Err(error) => {
                return Err(Error::unavailable("the API gave no answer").with_source(error));
            }
        };
        effect.update(Effect::of(response.status()));
        if !redirect::follow(&mut request, &response, &added) {
            return reader.answer(response).await;
        }
    }
    Err(Error::fault("the API answered with too many redirects"))
}

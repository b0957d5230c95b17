//! From the upstream's response to content, or to an error.

use std::sync::Arc;

use http::{
    HeaderMap, Method, StatusCode,
    header::{CONTENT_ENCODING, CONTENT_TYPE, TRANSFER_ENCODING},
};
use mcp_runtime_core::wire::Content;
use mime::Mime;
use reqwest::Response;
use tokio::sync::Semaphore;

use super::{decoding, head, operation::Operation, redirect, secrets::Secrets};
use crate::{
    base::{Cause, Error, Holder, Permit, Result, SMALL_MESSAGE, pool},
    outbound,
};

/// How much of a failure's body the client gets.
const QUOTED_BYTES: usize = 2000;

pub(super) struct Answer {
    /// The body, or else the status and the headers.
    pub(super) content: Content,
    /// The status and the headers, if they say more than the body.
    pub(super) head: Option<String>,
    /// Whether the body is not all that was asked for.
    pub(super) is_partial: bool,
}

/// Reads the response to one request.
pub(super) struct Reader {
    pub(super) operation: &'static Operation,
    pub(super) secrets: Secrets,
    /// The most bytes of a body.
    pub(super) limit: usize,
    /// Whether the request has the user's own token, which a client can have renewed.
    pub(super) is_as_user: bool,
    /// Counts the body among the server's bytes in flight.
    pub(super) permit: Permit,
}

impl Reader {
    pub(super) async fn answer(&mut self, mut response: Response) -> Result<Answer> {
        let status = response.status();
        if !self.is_success(&response) {
            return Err(self.failure(response).await);
        }
        // The body of a redirect only repeats its link.
        let body = if status.is_success() { self.body(&mut response).await? } else { Vec::new() };
        let of_method =
            if self.operation.method == Method::HEAD.as_str() { head::OF_A_HEAD } else { &[] };
        let names = [head::OF_A_SUCCESS, of_method, self.operation.answer_headers];
        let mut lines = head::lines(&response, &names);
        let has_next_page = head::has_next_page(&response);
        if has_next_page {
            lines.push("There is a next page, at the link whose `rel` is `next`.".to_owned());
        }
        let content = self.content(body, media_type(&response).as_ref(), &mut lines)?;
        let is_unfinished = matches!(status, StatusCode::ACCEPTED | StatusCode::PARTIAL_CONTENT);
        let says_more = is_unfinished || !lines.is_empty();
        lines.insert(0, status.to_string());
        let head = self.secrets.hide_in_success(lines.join("\n"));
        let is_partial = has_next_page || is_unfinished;
        Ok(match content {
            Some(content) => Answer { content, head: says_more.then_some(head), is_partial },
            None => Answer { content: Content::text(head), head: None, is_partial },
        })
    }

    /// A redirect that is not followed is the result if it means that, as the link to a download does.
    fn is_success(&self, response: &Response) -> bool {
        match response.status() {
            StatusCode::NOT_MODIFIED => true,
            status if status.is_redirection() && redirect::location(response).is_some() => {
                status == StatusCode::SEE_OTHER
                    || self.operation.redirects.contains(&status.as_u16())
            }
            status => status.is_success(),
        }
    }

    async fn body(&mut self, response: &mut Response) -> Result<Vec<u8>> {
        let status = response.status();
        let refusal = |why: &str| format!("the API answered {status}, but {why}");
        let mut body = Vec::new();
        let broken = |error: reqwest::Error| {
            Error::unavailable(refusal("its body broke off")).with_source(error.without_url())
        };
        let full = || Error::unavailable(refusal("the server has no room for its body just now"));
        while body.len() <= self.limit
            && let Some(chunk) = response.chunk().await.map_err(broken)?
        {
            self.make_room(body.len() + chunk.len()).ok_or_else(full)?;
            body.extend_from_slice(&chunk);
        }
        let body = decompressed(body, response.headers(), self.limit)
            .await?
            .map_err(|why| Error::fault(refusal(&format!("its body is {why}"))))?;
        if body.len() > self.limit {
            let why = format!("with more than the limit of {} bytes: ask for less", self.limit);
            return Err(Error::fault(refusal(&why)));
        }
        self.make_room(body.len()).ok_or_else(full)?;
        Ok(body)
    }

    fn make_room(&mut self, bytes: usize) -> Option<()> {
        (bytes <= SMALL_MESSAGE || self.permit.try_grow_to(bytes)).then_some(())
    }

    /// Adds to `notes` what a reader must know of the content.
    fn content(
        &self,
        body: Vec<u8>,
        media_type: Option<&Mime>,
        notes: &mut Vec<String>,
    ) -> Result<Option<Content>> {
        if body.is_empty() {
            return Ok(None);
        }
        let is_text = match media_type {
            Some(it) => decoding::is_text(it) || decoding::proves_text(it, &body),
            None => str::from_utf8(&body).is_ok() || decoding::declared(&body, None).is_some(),
        };
        let content = if is_text {
            let decoding::Text { text, broken } = decoding::text(&body, media_type);
            notes
                .extend(broken.map(|it| format!("Bytes that are not {it} are shown as \u{fffd}.")));
            Content::text(self.secrets.hide_in_success(text))
        } else {
            Content::bytes(body)
        };
        Ok(Some(match media_type {
            Some(media_type) => content.with_mime_type(media_type.essence_str())?,
            None => content,
        }))
    }

    async fn failure(&self, mut response: Response) -> Error {
        let status = response.status();
        let mut message = format!("the API answered {status}");
        let lines = head::lines(&response, &[head::OF_A_FAILURE, self.operation.answer_headers]);
        if !lines.is_empty() {
            message.extend([" (", &cut(&self.secrets.hide_in_failure(lines.join("; "))), ")"]);
        }
        if status.is_redirection() {
            message.push_str(match redirect::location(&response) {
                Some(url) if url.origin() == response.url().origin() => ", which is not followed",
                Some(_) => ", which is not followed to another origin",
                None => ", and does not say where to go",
            });
        } else if status.is_informational() {
            message.push_str(", but only HTTP is spoken");
        } else if let Some(quoted) = self.quote(&mut response).await {
            message.extend([": ", &quoted]);
        }
        match status {
            StatusCode::UNAUTHORIZED if self.is_as_user => Error::unauthorized(message),
            StatusCode::NOT_FOUND | StatusCode::GONE => Error::not_found(message),
            StatusCode::TOO_MANY_REQUESTS => Error::new(Cause::RateLimited(None), message),
            StatusCode::SERVICE_UNAVAILABLE => Error::unavailable(message),
            _ => Error::fault(message),
        }
    }

    /// The start of a failure's body, if it is text.
    async fn quote(&self, response: &mut Response) -> Option<String> {
        // Hiding shortens the text, and a secret that is cut in two would not be found.
        let limit = 8 * (QUOTED_BYTES + self.secrets.longest());
        let mut body = Vec::new();
        // The status says enough if the body breaks off.
        drop(outbound::read(response, &mut body, limit).await);
        body.truncate(limit);
        let body = decoding::decompress(body, response.headers(), limit).ok()?;
        let text = decoding::text(&body, media_type(response).as_ref()).text;
        let quoted = cut(&self.secrets.hide_in_failure(text));
        (!quoted.is_empty() && !quoted.contains('\0')).then_some(quoted)
    }
}

fn cut(text: &str) -> String {
    let (start, rest) = text.split_at(text.floor_char_boundary(QUOTED_BYTES));
    format!("{}{}", start.trim(), if rest.is_empty() { "" } else { "…" })
}

fn media_type(response: &Response) -> Option<Mime> {
    let media_type: Mime = response.headers().get(CONTENT_TYPE)?.to_str().ok()?.parse().ok()?;
    (media_type.subtype() != mime::STAR).then_some(media_type)
}

/// Few bodies are inflated at once, since each counts against the budget only afterwards.
async fn decompressed(
    body: Vec<u8>,
    headers: &HeaderMap,
    limit: usize,
) -> Result<Result<Vec<u8>, String>> {
    static TURNS: Semaphore = Semaphore::const_new(2);

    let mut codings =
        headers.get_all(CONTENT_ENCODING).iter().chain(headers.get_all(TRANSFER_ENCODING));
    if codings.all(|coding| coding == "chunked") {
        return Ok(Ok(body));
    }
    let turn = TURNS.acquire().await.map_err(Error::internal)?;
    let headers = headers.clone();
    let inflate = move || {
        let _turn = turn;
        Ok(decoding::decompress(body, &headers, limit))
    };
    pool::offload(&Holder::NOBODY, Arc::default(), Box::new(inflate)).await
}

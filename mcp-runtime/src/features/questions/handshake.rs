//! A question as a request to the client.

use serde_json::{json, value::RawValue};

use super::{ClientRequest, Questions};
use crate::{
    base::{Error, OnDrop, Result, crypto, excerpt},
    protocol::encode,
    request::Exchange,
};

pub(super) async fn ask(
    questions: &Questions,
    exchange: &Exchange,
    question: &ClientRequest,
) -> Result<Box<RawValue>> {
    let session = exchange.session().ok_or_else(|| Error::fault("there is no client to ask"))?;
    // Random, because the answer may reach any replica.
    let id = crypto::random_id();
    let mut expected = questions.hub.expect_answer(session.key(), &id);
    // Tells the client, unless the question was answered, that it can take the question down.
    let withdrawal = OnDrop::new(|| {
        let params = json!({ "requestId": id });
        exchange.outbox().push(encode::message(None, "notifications/cancelled", &params));
    });
    // This does not wait for room, so a withdrawal never comes before its question.
    exchange.outbox().push(encode::message(Some(&id), &question.method, &question.params));
    let answer = questions.wait(exchange, async {
        tokio::select! {
            biased;
            answer = expected.receive() => Ok(answer),
            () = session.hung_up() => Err(Error::fault("the client left before it answered")),
        }
    });
    let answer = answer.await?;
    withdrawal.disarm();
    answer.map_err(|why| Error::fault(format!("the client could not answer: {}", excerpt(&why))))
}

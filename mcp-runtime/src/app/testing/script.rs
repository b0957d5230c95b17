//! The answers that a test has ready, and its record of what it has heard.

use std::{future::ready, sync::Arc};

use serde_json::Value;

use super::{Log, Progress, Question};
use crate::{
    base::{Lock, Result},
    client::{ClientHandler, ServerMessage},
};

#[derive(Debug, Default)]
pub(super) struct Heard {
    pub(super) progress: Vec<Progress>,
    pub(super) logs: Vec<Log>,
    pub(super) questions: Vec<Question>,
}

/// Which questions an answer is for.
#[derive(Clone, Copy, Debug)]
pub(super) enum Audience {
    /// Those that can be answered with a bare yes.
    Consent,
    /// Any that is put to the user.
    User,
    Model,
    Roots,
}

#[derive(Debug)]
pub(super) struct ScriptedAnswer {
    pub(super) audience: Audience,
    /// What the question's text must contain.
    pub(super) cue: String,
    pub(super) result: Value,
}

impl ScriptedAnswer {
    fn fits(&self, question: &Question) -> bool {
        use Question::{Confirmation, Form, Roots, Sampling, Url};
        let is_of_kind = match self.audience {
            Audience::Consent => matches!(question, Confirmation { .. } | Url { .. }),
            Audience::User => matches!(question, Confirmation { .. } | Url { .. } | Form { .. }),
            Audience::Model => matches!(question, Sampling(_)),
            Audience::Roots => matches!(question, Roots),
        };
        is_of_kind && question.text().contains(&self.cue)
    }
}

#[derive(Debug)]
pub(super) struct Script {
    pub(super) lines: Vec<ScriptedAnswer>,
    pub(super) heard: Arc<Lock<Heard>>,
}

impl Script {
    /// A mistake in the script is a panic, because a test that expects an `Err` would pass on one.
    fn say(&mut self, question: Question) -> Value {
        let Some(at) = self.lines.iter().position(|line| line.fits(&question)) else {
            let method = match question {
                Question::Confirmation { .. } | Question::Url { .. } => {
                    "`.confirm()` or `.decline()`"
                }
                Question::Form { .. } => "`.accept(…)` or `.decline()`",
                Question::Sampling(_) => "`.sample(…)`",
                Question::Roots => "`.roots(…)`",
            };
            panic!("the test has no answer to {question:?}: add {method} to the request");
        };
        let ScriptedAnswer { audience, mut result, .. } = self.lines.remove(at);
        if let (Audience::Consent, Question::Confirmation { .. }) = (audience, &question) {
            result["content"]["confirm"] = true.into();
        }
        self.heard.lock().questions.push(question);
        result
    }

    pub(super) fn assert_spent(&self) {
        let unused: Vec<_> = self.lines.iter().map(|line| line.result.to_string()).collect();
        assert!(unused.is_empty(), "the server never asked for {}", unused.join(", "));
    }
}

impl ClientHandler for Script {
    fn progress(&mut self, progress: Progress) {
        self.heard.lock().progress.push(progress);
    }

    fn log(&mut self, log: Log) {
        self.heard.lock().logs.push(log);
    }

    fn answer(&mut self, question: &ServerMessage) -> impl Future<Output = Result<Value>> + Send {
        ready(Question::parse(question).map(|question| self.say(question)))
    }
}

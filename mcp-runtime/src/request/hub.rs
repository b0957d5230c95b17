//! Takes each event to the streams, requests and questions that it concerns: in this process, and
//! over the store's bus in the other replicas.

use std::{
    collections::HashMap,
    sync::{Arc, Once, OnceLock},
};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use tokio::sync::{mpsc, oneshot};

use super::{Event, Exchange, RequestContext, Topic, feed::Listeners};
use crate::{
    base::{Error, Holder, Lock, OnDrop, Permit, Quota, Result},
    protocol::{RequestId, json},
    store::{Backend, Bus, BusReceiver},
};

type AnswerOrError = Result<Box<RawValue>, String>;

/// Gives the normal form of a URI at which there is a resource.
type Normalize = dyn Fn(&str) -> Option<String> + Send + Sync;

pub(crate) struct Hub {
    bus: Bus,
    started: Once,
    pub(super) listeners: Lock<Listeners>,
    /// By session and the question's id.
    questions: Lock<HashMap<(String, String), oneshot::Sender<AnswerOrError>>>,
    /// The requests that a client can cancel: by session, and then by the address of the exchange.
    requests: Lock<HashMap<String, HashMap<usize, RequestContext>>>,
    mailslots: Lock<HashMap<String, mpsc::Sender<String>>>,
    streams: Arc<Quota>,
    normalize: OnceLock<Box<Normalize>>,
}

impl Hub {
    pub(crate) fn new(store: Arc<dyn Backend>, most_streams: usize) -> Self {
        Self {
            bus: Bus::new(store),
            started: Once::new(),
            listeners: Lock::default(),
            questions: Lock::default(),
            requests: Lock::default(),
            mailslots: Lock::default(),
            normalize: OnceLock::new(),
            streams: Quota::new(most_streams),
        }
    }

    /// Connects to the store and the other replicas. It must be called within the runtime.
    pub(crate) fn start(self: &Arc<Self>) {
        self.started.call_once(|| self.bus.start(Arc::<Self>::downgrade(self)));
    }

    pub(crate) fn normalize_with(&self, normalize: Box<Normalize>) {
        self.normalize.get_or_init(|| normalize);
    }

    /// The topic of the resource at `uri`, which is the same however that is spelled.
    pub(crate) fn topic_of(&self, uri: &str) -> Topic {
        let normal = self.normalize.get().and_then(|normalize| normalize(uri));
        Topic::resource(normal.as_deref().unwrap_or(uri))
    }

    /// Tells every replica's listeners, without waiting.
    pub(crate) fn announce(&self, topic: Topic) {
        self.announce_to(None, topic);
    }

    /// Like [`Self::announce`], to one tenant's listeners if one is named.
    pub(crate) fn announce_to(&self, tenant: Option<&str>, topic: Topic) {
        let event = match tenant {
            Some(tenant) => Event::ChangedFor { tenant: tenant.to_owned(), topic },
            None => Event::Changed(topic),
        };
        self.publish(&event);
    }

    /// Delivers an event here, and soon on every other replica.
    pub(crate) fn publish(&self, event: &Event) {
        self.deliver(event);
        self.bus.publish_soon(json::text(event));
    }

    /// Whether anything in this process listens for a change.
    #[cfg(feature = "mount")]
    pub(crate) fn is_followed(&self, topic: &Topic) -> bool {
        self.listeners.lock().by_topic.contains_key(topic)
    }

    /// Takes an event to whichever replica it concerns.
    pub(crate) async fn broadcast(&self, event: &Event) -> Result<()> {
        if self.deliver(event) { Ok(()) } else { self.bus.publish(&json::text(event)).await }
    }

    /// Tells the other replicas of the last changes, before this process ends.
    pub(crate) async fn flush(&self) {
        if let Err(error) = self.bus.flush().await {
            tracing::warn!(%error, "the store was not told of the last changes");
        }
    }

    /// Delivers within this process. Returns whether the event was for one question or request,
    /// and has found it.
    pub(crate) fn deliver(&self, event: &Event) -> bool {
        match event {
            Event::Changed(topic) => self.listeners.lock().mark(topic, None),
            Event::ChangedFor { tenant, topic } => self.listeners.lock().mark(topic, Some(tenant)),
            Event::ChangedForParty { party, topic } => {
                self.listeners.lock().mark_where(topic, |listener| listener.is_of(party));
            }
            Event::Subscribed { session, uri, is_on, is_readable } => {
                let topic = self.topic_of(uri);
                self.listeners.lock().set_for_session(session, &topic, uri, *is_on, *is_readable);
            }
            Event::Addressed { to, message } => {
                let mailslots = self.mailslots.lock();
                return mailslots
                    .get(to)
                    .is_some_and(|mailslot| mailslot.try_send(message.clone()).is_ok());
            }
            Event::StreamOpened { session } => self.listeners.lock().close_session(session),
            Event::Ended { session } => {
                self.listeners.lock().close_session(session);
                self.cancel(session, |_| true);
            }
            Event::Cancelled { session, request } => {
                let meant = RequestId::parse(request);
                return self.cancel(session, |id| Some(id) == meant.as_ref());
            }
            Event::Answered { session, answer } => {
                let asker = self.questions.lock().remove(&(session.clone(), answer.id.clone()));
                return asker.is_some_and(|asker| asker.send(answer.outcome.clone()).is_ok());
            }
        }
        false
    }

    fn cancel(&self, session: &str, is_meant: impl Fn(&RequestId) -> bool) -> bool {
        let requests = self.requests.lock();
        let running = requests.get(session).into_iter().flat_map(HashMap::values);
        let meant = running.map(RequestContext::exchange).filter(|one| is_meant(&one.request.id));
        meant.inspect(|exchange| exchange.cancel()).count() > 0
    }

    /// Has a session's stream report on `topic`.
    pub(crate) fn follow(&self, session: &str, topic: &Topic) {
        self.listeners.lock().set_for_session(session, topic, "", true, None);
    }

    /// A permit for one more notification stream.
    pub(crate) fn open_stream(&self, holder: &Holder) -> Result<Permit> {
        self.streams.take(1, holder).ok_or_else(|| {
            let limit = self.streams.limit;
            Error::unavailable(format!("the server is at its limit of {limit} open streams"))
        })
    }

    /// Lets the events of a request's session cancel it.
    pub(crate) fn track(self: &Arc<Self>, context: &RequestContext) -> Tracked {
        let tracked = Tracked { hub: Arc::clone(self), context: context.clone() };
        if let Some((session, address)) = tracked.key() {
            let mut requests = self.requests.lock();
            requests.entry(session.to_owned()).or_default().insert(address, context.clone());
        }
        tracked
    }

    /// Receives what any replica [sends](Self::send) to `address`.
    pub(crate) fn open_mailslot(self: &Arc<Self>, address: String) -> Mailslot {
        /// Past this many unread messages, further ones are dropped.
        const CAPACITY: usize = 4096;
        let (sender, messages) = mpsc::channel(CAPACITY);
        self.mailslots.lock().insert(address.clone(), sender);
        Mailslot { hub: Arc::clone(self), address, messages }
    }

    pub(crate) async fn send(&self, to: &str, message: &(impl Serialize + Sync)) -> Result<()> {
        self.broadcast(&Event::Addressed { to: to.to_owned(), message: json::text(message) }).await
    }

    /// Like [`Self::send`], to another replica, without waiting.
    pub(crate) fn send_soon(&self, to: &str, message: &impl Serialize) {
        let event = Event::Addressed { to: to.to_owned(), message: json::text(message) };
        self.bus.publish_soon(json::text(&event));
    }

    /// The answer to a question. It is taken from now on, even before the future is polled.
    pub(crate) fn expect_answer(
        &self,
        session: &str,
        id: &str,
    ) -> impl Future<Output = AnswerOrError> {
        let key = (session.to_owned(), id.to_owned());
        let (sender, receiver) = oneshot::channel();
        self.questions.lock().insert(key.clone(), sender);
        let forget = OnDrop::new(move || drop(self.questions.lock().remove(&key)));
        async move {
            let _forget = forget;
            receiver.await.unwrap_or_else(|error| Err(error.to_string()))
        }
    }
}

impl BusReceiver for Hub {
    /// An event of a later release stands for "anything may have changed".
    fn receive(&self, message: &str) {
        match json::parse(message) {
            Ok(event) => drop(self.deliver(&event)),
            Err(_) => self.resync(),
        }
    }

    fn resync(&self) {
        self.listeners.lock().mark_all();
    }
}

/// A request that its client can cancel, until this is dropped.
pub(crate) struct Tracked {
    hub: Arc<Hub>,
    context: RequestContext,
}

impl Tracked {
    pub(crate) fn exchange(&self) -> &Exchange {
        self.context.exchange()
    }

    fn key(&self) -> Option<(&str, usize)> {
        let exchange = self.exchange();
        Some((exchange.origin.session_key()?, std::ptr::from_ref(exchange).addr()))
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        let Some((session, address)) = self.key() else { return };
        let mut requests = self.hub.requests.lock();
        if let Some(running) = requests.get_mut(session) {
            running.remove(&address);
            if running.is_empty() {
                requests.remove(session);
            }
        }
    }
}

/// The messages to one address, until this is dropped.
pub(crate) struct Mailslot {
    hub: Arc<Hub>,
    address: String,
    messages: mpsc::Receiver<String>,
}

impl Mailslot {
    /// The next message that is a `T`.
    pub(crate) async fn next<T: DeserializeOwned>(&mut self) -> T {
        while let Some(message) = self.messages.recv().await {
            if let Ok(message) = json::parse(&message) {
                return message;
            }
        }
        std::future::pending().await
    }
}

impl Drop for Mailslot {
    fn drop(&mut self) {
        self.hub.mailslots.lock().remove(&self.address);
    }
}

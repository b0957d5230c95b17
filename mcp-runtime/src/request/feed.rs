//! The changes that one listener has yet to hear of.
//!
//! A listener has a flag for each of its topics, and no queue of events. So it cannot hold up
//! others, and its memory does not grow, however slow it is.

use std::{
    collections::{BTreeSet, HashMap, HashSet, VecDeque},
    future::poll_fn,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    task::{Poll, Waker},
};

use serde_json::{Value, json};

use super::{Caller, Hub, Principal, Topic, party};
use crate::{
    base::{Holder, Result, wake},
    protocol::encode,
};

type ListenerId = u64;

#[derive(Default)]
pub(super) struct Listeners {
    all: HashMap<ListenerId, Listener>,
    pub(super) by_topic: HashMap<Topic, HashSet<ListenerId>>,
    by_session: HashMap<String, ListenerId>,
    next_id: ListenerId,
}

#[derive(Default)]
pub(super) struct Listener {
    interests: HashMap<Topic, Interest>,
    pending: VecDeque<Topic>,
    has_heard: Arc<AtomicBool>,
    session: Option<String>,
    tenant: Option<String>,
    holder: Holder,
    /// While the session's record is being read: what the client has subscribed to or unsubscribed
    /// from meanwhile, which the record may not show yet.
    overtaken: Option<HashSet<Topic>>,
    waker: Option<Waker>,
}

struct Interest {
    /// The URI as the client wrote it.
    spelling: String,
    is_pending: bool,
    /// Whether the listener could read the resource when that was last tried.
    was_readable: Option<bool>,
}

impl Listener {
    pub(super) fn is_of(&self, wanted: &str) -> bool {
        party(&self.holder, self.session.as_deref()) == wanted
    }

    fn take(&mut self) -> Option<Changed> {
        while let Some(topic) = self.pending.pop_front() {
            if let Some(interest) = self.interests.get_mut(&topic) {
                interest.is_pending = false;
                return Some(Changed { topic, uri: interest.spelling.clone() });
            }
        }
        None
    }

    fn mark(&mut self, topic: &Topic) {
        if let Some(interest) = self.interests.get_mut(topic)
            && !std::mem::replace(&mut interest.is_pending, true)
        {
            self.pending.push_back(topic.clone());
            self.has_heard.store(true, SeqCst);
            wake(&mut self.waker);
        }
    }
}

impl Listeners {
    /// Tells those who follow `topic`: all of them, or those of one tenant.
    pub(super) fn mark(&mut self, topic: &Topic, tenant: Option<&str>) {
        self.mark_where(topic, |listener| tenant.is_none() || tenant == listener.tenant.as_deref());
    }

    pub(super) fn mark_where(&mut self, topic: &Topic, is_meant: impl Fn(&Listener) -> bool) {
        for id in self.by_topic.get(topic).into_iter().flatten() {
            if let Some(listener) = self.all.get_mut(id).filter(|listener| is_meant(listener)) {
                listener.mark(topic);
            }
        }
    }

    pub(super) fn mark_all(&mut self) {
        let topics: Vec<_> = self.by_topic.keys().cloned().collect();
        topics.iter().for_each(|topic| self.mark(topic, None));
    }

    pub(super) fn set_for_session(
        &mut self,
        session: &str,
        topic: &Topic,
        uri: &str,
        is_on: bool,
        is_readable: Option<bool>,
    ) {
        let Some(&id) = self.by_session.get(session) else { return };
        if let Some(Listener { overtaken: Some(overtaken), .. }) = self.all.get_mut(&id) {
            overtaken.insert(topic.clone());
        }
        if is_on {
            self.add(id, topic.clone(), uri);
            self.note_read(id, topic, is_readable);
        } else {
            self.remove(id, topic);
        }
    }

    fn note_read(&mut self, id: ListenerId, topic: &Topic, now: Option<bool>) -> bool {
        let interest = self.all.get_mut(&id).and_then(|listener| listener.interests.get_mut(topic));
        interest.is_some_and(|Interest { was_readable, .. }| {
            std::mem::replace(was_readable, now.or(*was_readable)) == Some(true)
        })
    }

    fn add(&mut self, id: ListenerId, topic: Topic, uri: &str) {
        let Some(listener) = self.all.get_mut(&id) else { return };
        let interest = Interest { spelling: uri.to_owned(), is_pending: false, was_readable: None };
        listener.interests.entry(topic.clone()).or_insert(interest);
        self.by_topic.entry(topic).or_default().insert(id);
    }

    fn remove(&mut self, id: ListenerId, topic: &Topic) {
        if let Some(listener) = self.all.get_mut(&id) {
            listener.interests.remove(topic);
            listener.pending.retain(|pending| pending != topic);
        }
        if self.by_topic.get_mut(topic).is_some_and(|ids| ids.remove(&id) && ids.is_empty()) {
            self.by_topic.remove(topic);
        }
    }

    pub(super) fn close_session(&mut self, session: &str) {
        if let Some(id) = self.by_session.get(session) {
            self.close(*id);
        }
    }

    fn close(&mut self, id: ListenerId) {
        let Some(mut listener) = self.all.remove(&id) else { return };
        listener.interests.keys().for_each(|topic| self.remove(id, topic));
        if let Some(session) = &listener.session {
            self.by_session.remove(session);
        }
        wake(&mut listener.waker);
    }
}

/// One listener's end.
pub(crate) struct Feed {
    hub: Arc<Hub>,
    id: ListenerId,
    has_heard: Arc<AtomicBool>,
}

impl Feed {
    /// A feed without topics. That of a session replaces the one before it.
    pub(crate) fn open(hub: &Arc<Hub>, session: Option<&str>) -> Self {
        let mut listeners = hub.listeners.lock();
        let id = listeners.next_id;
        listeners.next_id += 1;
        if let Some(session) = session {
            listeners.close_session(session);
            listeners.by_session.insert(session.to_owned(), id);
        }
        let listener = Listener { session: session.map(String::from), ..Listener::default() };
        let has_heard = Arc::clone(&listener.has_heard);
        listeners.all.insert(id, listener);
        Self { hub: Arc::clone(hub), id, has_heard }
    }

    /// Whether it has ever had a change. This takes no lock.
    pub(crate) fn has_heard(&self) -> bool {
        self.has_heard.load(SeqCst)
    }

    /// Makes it hear what is announced to the tenant of `principal`, too.
    pub(crate) fn of(self, principal: &Principal) -> Self {
        if let Some(listener) = self.hub.listeners.lock().all.get_mut(&self.id) {
            listener.tenant = principal.caller().and_then(Caller::tenant).map(String::from);
            listener.holder = principal.holder().clone();
        }
        self
    }

    pub(crate) fn follow(&self, topic: Topic) {
        self.hub.listeners.lock().add(self.id, topic, "");
    }

    /// Reports a topic that it follows as changed, to this listener alone.
    pub(crate) fn mark(&self, topic: &Topic) {
        self.hub.listeners.lock().all.entry(self.id).and_modify(|listener| listener.mark(topic));
    }

    pub(crate) fn follow_resource(&self, uri: &str) {
        let topic = self.hub.topic_of(uri);
        self.hub.listeners.lock().add(self.id, topic, uri);
    }

    /// Follows the URIs that `load` reads from a session's record. A subscription or an unsubscribe
    /// that arrives during the read is newer than the record, and wins over it.
    pub(crate) async fn follow_stored(
        &self,
        load: impl Future<Output = Result<BTreeSet<String>>>,
    ) -> Result<()> {
        let replace = |listeners: &mut Listeners, overtaken| {
            std::mem::replace(&mut listeners.all.get_mut(&self.id)?.overtaken, overtaken)
        };
        replace(&mut self.hub.listeners.lock(), Some(HashSet::new()));
        let with_topic = |uri: String| (self.hub.topic_of(&uri), uri);
        let uris = load.await.map(|uris| uris.into_iter().map(with_topic).collect::<Vec<_>>());
        let mut listeners = self.hub.listeners.lock();
        let overtaken = replace(&mut listeners, None).unwrap_or_default();
        for (topic, uri) in uris? {
            if !overtaken.contains(&topic) {
                listeners.add(self.id, topic, &uri);
            }
        }
        Ok(())
    }

    /// Notes whether the listener can read a resource, if that is known, and says whether it could
    /// before.
    pub(crate) fn note_read(&self, topic: &Topic, is_readable: Option<bool>) -> bool {
        self.hub.listeners.lock().note_read(self.id, topic, is_readable)
    }

    /// The resources for which no read has been noted.
    pub(crate) fn never_read(&self) -> Vec<Changed> {
        let listeners = self.hub.listeners.lock();
        let interests = listeners.all.get(&self.id).into_iter().flat_map(|one| &one.interests);
        let unread = interests.filter(|(topic, interest)| {
            matches!(topic, Topic::Resource(_)) && interest.was_readable.is_none()
        });
        unread
            .map(|(topic, interest)| Changed {
                topic: topic.clone(),
                uri: interest.spelling.clone(),
            })
            .collect()
    }

    /// The next change, or `None` once the feed was closed.
    pub(crate) async fn next(&self) -> Option<Changed> {
        self.wait_for(Listener::take).await
    }

    /// The notifications that a handshake client is owed now.
    pub(crate) fn take_notifications(&self) -> Vec<Vec<u8>> {
        let mut listeners = self.hub.listeners.lock();
        let Some(listener) = listeners.all.get_mut(&self.id) else { return Vec::new() };
        let changes: Vec<_> = std::iter::from_fn(|| listener.take()).collect();
        drop(listeners);
        changes.into_iter().filter_map(|change| change.notification(json!({}))).collect()
    }

    /// Waits for a change, and leaves it to be taken. Returns `false` once the feed was closed.
    pub(crate) async fn has_changed(&self) -> bool {
        self.wait_for(|listener| listener.pending.front().map(drop)).await.is_some()
    }

    async fn wait_for<T>(&self, find: impl Fn(&mut Listener) -> Option<T>) -> Option<T> {
        poll_fn(|cx| {
            let mut listeners = self.hub.listeners.lock();
            let Some(listener) = listeners.all.get_mut(&self.id) else { return Poll::Ready(None) };
            if let found @ Some(_) = find(listener) {
                return Poll::Ready(found);
            }
            listener.waker = Some(cx.waker().clone());
            Poll::Pending
        })
        .await
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.hub.listeners.lock().close(self.id);
    }
}

pub(crate) struct Changed {
    pub(crate) topic: Topic,
    pub(crate) uri: String,
}

impl Changed {
    /// The notification, with `params` and whatever the topic adds to them. `None` for the topic of
    /// a protocol extension, which words its own.
    pub(crate) fn notification(self, mut params: Value) -> Option<Vec<u8>> {
        let method = match self.topic {
            Topic::Tools => "notifications/tools/list_changed",
            Topic::Prompts => "notifications/prompts/list_changed",
            Topic::Resources => "notifications/resources/list_changed",
            Topic::Resource(_) => {
                params["uri"] = self.uri.into();
                "notifications/resources/updated"
            }
            Topic::Extension(_) => return None,
        };
        Some(encode::message(None, method, &params))
    }
}

//! The messages between replicas.

use std::{
    collections::HashSet,
    sync::{Arc, OnceLock, Weak},
    time::Duration,
};

use tokio::{
    sync::{Mutex, Notify},
    time::sleep,
};

use super::Backend;
use crate::base::{AbortOnDrop, Lock, Result, spawn};

const MOST_QUEUED: usize = 4096;
/// What is queued meanwhile is sent together.
const BETWEEN_SENDS: Duration = Duration::from_millis(10);
const BETWEEN_ATTEMPTS: Duration = Duration::from_millis(250);
/// Sent in place of messages that were lost.
pub(super) const RESYNC: &str = "null";

pub(crate) trait BusReceiver: Send + Sync {
    fn receive(&self, message: &str);

    /// Messages may have been lost.
    fn resync(&self);
}

/// Where a [`Store`](super::Store) puts the messages of the other replicas.
#[derive(Clone, Debug)]
pub struct Inbox(pub(super) Weak<dyn BusReceiver>);

impl Inbox {
    /// Hands over a message. It does not wait, and may be called on any thread.
    pub fn deliver(&self, message: &str) {
        match self.0.upgrade() {
            Some(receiver) if message == RESYNC => receiver.resync(),
            Some(receiver) => receiver.receive(message),
            None => {}
        }
    }

    /// Says that messages may have been missed, as after connecting again. Clients are then told
    /// that all they follow has changed.
    pub fn resync(&self) {
        self.deliver(RESYNC);
    }
}

pub(crate) struct Bus {
    outgoing: Arc<Outgoing>,
    sender: OnceLock<AbortOnDrop>,
}

struct Outgoing {
    store: Arc<dyn Backend>,
    /// A message that is queued again is still sent once.
    queued: Lock<HashSet<String>>,
    has_queued: Notify,
    /// Held while messages that have left the queue are on their way.
    sending: Mutex<()>,
}

impl Bus {
    pub(crate) fn new(store: Arc<dyn Backend>) -> Self {
        let outgoing = Outgoing {
            store,
            queued: Lock::default(),
            has_queued: Notify::new(),
            sending: Mutex::new(()),
        };
        Self { outgoing: Arc::new(outgoing), sender: OnceLock::new() }
    }

    /// Connects, and begins to deliver to `receiver`. It is called once, within the runtime.
    pub(crate) fn start(&self, receiver: Weak<dyn BusReceiver>) {
        self.outgoing.store.start(Inbox(receiver));
        if self.outgoing.store.outlives_process() {
            let sender = spawn::future(Arc::clone(&self.outgoing).keep_sending());
            self.sender.get_or_init(|| AbortOnDrop(sender.abort_handle()));
        }
    }

    pub(crate) async fn publish(&self, message: &str) -> Result<()> {
        self.outgoing.store.publish(&[message.to_owned()]).await
    }

    /// Like `publish`, from any thread, without waiting and in bounded memory. Equal messages may
    /// arrive as one, and one may arrive twice.
    pub(crate) fn publish_soon(&self, message: String) {
        if self.outgoing.store.outlives_process() {
            self.outgoing.queue(message);
        }
    }

    /// Sends what `publish_soon` was given, and has the store prepare for the end of the process.
    pub(crate) async fn flush(&self) -> Result<()> {
        let sent = self.outgoing.send_queued().await;
        self.outgoing.store.flush().await.and(sent)
    }
}

impl Outgoing {
    fn queue(&self, message: String) {
        let mut queued = self.queued.lock();
        let has_room = queued.len() < MOST_QUEUED || queued.contains(&message);
        queued.insert(if has_room { message } else { RESYNC.to_owned() });
        self.has_queued.notify_one();
    }

    async fn keep_sending(self: Arc<Self>) {
        loop {
            self.has_queued.notified().await;
            let is_sent = self.send_queued().await.is_ok();
            sleep(if is_sent { BETWEEN_SENDS } else { BETWEEN_ATTEMPTS }).await;
        }
    }

    /// Returns once the store has every message that was queued before, or they are queued again.
    async fn send_queued(&self) -> Result<()> {
        let _turn = self.sending.lock().await;
        let messages: Vec<_> = self.queued.lock().drain().collect();
        if messages.is_empty() {
            return Ok(());
        }
        self.store.publish(&messages).await.inspect_err(|_| {
            for message in messages.iter().cloned() {
                self.queue(message);
            }
        })
    }
}

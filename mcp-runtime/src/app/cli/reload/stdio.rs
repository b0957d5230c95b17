//! The proxy for one client on stdio. Its lines pass as they are, and a request is known by its id.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use tokio::{
    sync::mpsc::{Receiver, channel},
    time::{sleep, timeout},
};

use super::{
    LOST, NO_WORKER,
    carried::{self, CarriedStream, TaskOwners, WorkerMessage},
    pool::{Pool, PoolEvent, WorkerId},
    process::{Launcher, LineSink, read_lines},
    refusal,
};
use crate::{
    app::Server,
    base::{Error, Limits, Result},
    protocol::{Incoming, RequestId, RpcRequest, decode, json, trace::Direction},
    transport::{
        TransportContext,
        stdio::{GRACE_AFTER_SIGNAL, descriptors, lines::Line},
    },
};

/// The id under which a setting is sent again. Its reply is not for the client.
const REPEATED: &str = "mcp-runtime/reload";

pub(super) async fn serve(server: &Server) -> Result<()> {
    let transport = &server.transport;
    let limits = &transport.limits;
    let grace = limits.shutdown_grace.min(GRACE_AFTER_SIGNAL);
    let input = descriptors::take_stdin()?;
    let output = descriptors::take_stdout()?;
    let closed = descriptors::closed(&output)?;
    let mut pool = Pool::new(server, None, grace)?;
    pool.start().await?;

    let Launcher { inbound, outbound, .. } = &pool.launcher;
    let (sender, lines) = channel(64);
    let take = move |line: Option<_>| line.is_some_and(|line| sender.blocking_send(line).is_ok());
    read_lines(input, limits.message_bytes, inbound, Box::new(take))?;
    let (output, mut writes) = LineSink::new(output, outbound)?;
    let proxy = StdioProxy {
        server: Arc::clone(transport),
        output,
        calls: HashMap::new(),
        streams: HashMap::new(),
        superseded: HashSet::new(),
        settings: Vec::new(),
        tasks: TaskOwners::new(limits.task_ttl),
    };
    // As without reload, the client gets every reply for as long as it keeps reading.
    let served = async {
        proxy.relay(pool, lines).await;
        loop {
            match timeout(limits.shutdown_grace, writes.changed()).await {
                Ok(Ok(())) => {}
                Ok(Err(_closed)) => return true,
                Err(_elapsed) => return false,
            }
        }
    };
    let out_of_time = async {
        transport.lifecycle.stopping().await;
        sleep(grace + GRACE_AFTER_SIGNAL).await;
    };
    let is_written = tokio::select! {
        is_written = served => is_written,
        () = closed => true,
        () = out_of_time => false,
    };
    let given_up = "some replies were given up, because the client did not read them";
    if is_written { Ok(()) } else { Err(Error::fault(given_up)) }
}

struct StdioProxy {
    server: Arc<TransportContext>,
    output: LineSink,
    /// The requests that are owed a reply, each with the setting that it makes if it succeeds.
    calls: HashMap<(WorkerId, RequestId), Option<(String, String)>>,
    /// Each with the worker that was sent it last.
    streams: HashMap<RequestId, (WorkerId, CarriedStream)>,
    /// The streams that earlier workers still have, and whose end the client is not to see.
    superseded: HashSet<(WorkerId, RequestId)>,
    /// The requests to send a new worker, in order, each with its [`carried::setting`].
    settings: Vec<(String, String)>,
    tasks: TaskOwners,
}

impl StdioProxy {
    /// Relays until the input ends or the server stops, and then until the workers have ended.
    async fn relay(mut self, mut pool: Pool, mut lines: Receiver<Line>) {
        let mut has_input = true;
        while !pool.has_ended() {
            tokio::select! {
                line = lines.recv(), if has_input && !pool.is_between_workers() => {
                    if let Some(line) = line {
                        self.receive(&pool, &line);
                    } else {
                        has_input = false;
                        pool.close();
                    }
                }
                event = pool.next() => match event {
                    PoolEvent::Line(from, line) => self.pass_on(&pool, from, &line),
                    PoolEvent::Switched(worker, _) => self.switch_to(&pool, worker),
                    PoolEvent::Lost(worker) => self.lose(worker),
                    PoolEvent::Tick => {
                        self.tasks.tidy();
                        pool.retire(|worker| !self.needs(worker));
                    }
                },
            }
        }
    }

    fn write(&self, message: &[u8]) {
        self.server.trace.record(Direction::Out, message);
        self.output.send(message);
    }

    fn refuse(&self, id: Option<RequestId>, error: Error) {
        self.write(&refusal(&self.server.info, id, error));
    }

    fn begin(&mut self, worker: WorkerId, request: RpcRequest) {
        if let Some(stream) = CarriedStream::of(&request) {
            self.streams.insert(request.id, (worker, stream));
        } else {
            let setting = carried::setting(&request).map(|name| {
                (name, carried::with_member(request.text(), "id", &json::text(REPEATED)))
            });
            self.calls.insert((worker, request.id), setting);
        }
    }

    fn cancel(&mut self, id: &RequestId) {
        self.calls.retain(|(_, running), _| running != id);
        self.streams.remove(id);
    }

    /// Notes a reply, and says whether the client is to get it.
    fn settle(
        &mut self,
        pool: &Pool,
        from: WorkerId,
        id: RequestId,
        sent: &WorkerMessage<'_>,
    ) -> bool {
        let call = (from, id);
        if let Some(setting) = self.calls.remove(&call) {
            if let Some((name, request)) = setting.filter(|_| sent.is_result()) {
                if let Some(current) = pool.current().filter(|current| *current != from) {
                    pool.send(current, request.as_bytes());
                }
                let has_room = self.settings.len() < self.server.limits.sessions;
                match self.settings.iter_mut().find(|(known, _)| *known == name) {
                    Some((_, earlier)) => *earlier = request,
                    None if has_room => self.settings.push((name, request)),
                    None => {}
                }
            }
            return true;
        }
        if self.streams.get(&call.1).is_some_and(|(worker, _)| *worker == from) {
            self.streams.remove(&call.1);
            return true;
        }
        !self.superseded.remove(&call) && call.1 != RequestId::Text(REPEATED.into())
    }

    fn receive(&mut self, pool: &Pool, line: &Line) {
        self.server.trace.record(Direction::In, line.start());
        let Limits { nesting, message_bytes, .. } = *self.server.limits;
        let message = match line {
            Line::Whole(bytes) => decode::message(bytes.clone(), nesting),
            Line::Oversized { head, tail } => decode::oversized(head, tail, message_bytes),
        };
        let mut worker = pool.current();
        let messages = match message {
            Incoming::Invalid(id, error) => return self.refuse(id, error),
            Incoming::Cancel(id) => {
                self.cancel(&id);
                return pool.send_to_all(line.start());
            }
            Incoming::Answer(_) | Incoming::Ignored => return pool.send_to_all(line.start()),
            Incoming::Request(request) => {
                worker = self.tasks.owner(&request).or(worker);
                vec![Incoming::Request(request)]
            }
            Incoming::Batch(batch) => batch.messages(nesting).collect(),
        };
        for message in messages {
            match (message, worker) {
                (Incoming::Request(request), Some(worker)) => self.begin(worker, request),
                (Incoming::Request(request), None) => {
                    self.refuse(Some(request.id), Error::unavailable(NO_WORKER));
                }
                (Incoming::Cancel(id), _) => self.cancel(&id),
                _ => {}
            }
        }
        if let Some(worker) = worker {
            pool.send(worker, line.start());
        }
    }

    fn pass_on(&mut self, pool: &Pool, from: WorkerId, line: &str) {
        let all = WorkerMessage::all_in(line);
        // A line that is no message was cut short by its worker's end.
        let mut is_for_client = !all.is_empty();
        for sent in all {
            self.tasks.note(from, &sent);
            if let Some(id) = sent.replies_to() {
                is_for_client &= self.settle(pool, from, id, &sent);
            } else if let Some(id) = sent.subscription() {
                let Some((worker, stream)) = self.streams.get_mut(&id) else { return };
                let messages = stream.pass_on(line, &sent, from, *worker);
                return messages.iter().for_each(|message| self.write(message));
            }
        }
        if is_for_client {
            self.write(line.as_bytes());
        }
    }

    fn switch_to(&mut self, pool: &Pool, worker: WorkerId) {
        self.settings.iter().for_each(|(_, request)| pool.send(worker, request.as_bytes()));
        for (id, (earlier, stream)) in &mut self.streams {
            self.superseded.insert((std::mem::replace(earlier, worker), id.clone()));
            pool.send(worker, stream.request.as_bytes());
        }
        if self.settings.iter().any(|(name, _)| name == "initialize") {
            carried::list_changes().for_each(|message| self.write(&message));
        }
    }

    fn lose(&mut self, worker: WorkerId) {
        let owed: Vec<_> =
            self.calls.extract_if(|(running_on, _), _| *running_on == worker).collect();
        for ((_, id), _) in owed {
            self.refuse(Some(id), Error::unavailable(LOST));
        }
        self.superseded.retain(|(earlier, _)| *earlier != worker);
        self.tasks.forget(worker);
    }

    /// Whether the client still waits for something that only `worker` has.
    fn needs(&self, worker: WorkerId) -> bool {
        self.calls.keys().any(|(running_on, _)| *running_on == worker)
            || self.tasks.has_any_on(worker)
    }
}

//! The workers: which one is current, when another starts, and when each ends.

use std::{
    collections::{HashMap, VecDeque},
    fmt, io,
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::{
    sync::mpsc::{Receiver, channel},
    time::{Interval, MissedTickBehavior, interval},
};

use super::{
    process::{Launcher, Process, WorkerOutput},
    program::{Build, Program},
    worker::Inheritance,
};
use crate::{
    app::Server,
    base::{Error, Quota, Result, crypto, stderr},
    transport::TransportContext,
};

/// How often the program's file and the workers are looked at.
const TICK: Duration = Duration::from_millis(100);
/// The wait before a build is started again that has ended more than once.
const PAUSE: Duration = Duration::from_secs(1);
/// A start that takes longer is reported, once.
const SLOW_START: Duration = Duration::from_secs(3);
/// A build that has ended this often gives way to the one before it.
const MOST_ENDINGS: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct WorkerId(u64);

pub(super) enum PoolEvent {
    Line(WorkerId, String),
    /// This worker is now the current one. If it serves HTTP, it has a port.
    Switched(WorkerId, Option<u16>),
    /// This worker will write no more.
    Lost(WorkerId),
    Tick,
}

/// Who takes new requests.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Service {
    Worker(WorkerId),
    /// The current worker's output has ended, and its process is about to.
    Ending(WorkerId),
    /// A worker is to start at this time. Requests wait for it, unless the last one did not start.
    Paused {
        until: Instant,
        has_failed: bool,
    },
    Starting(WorkerId),
}

pub(super) struct Pool {
    server: Arc<TransportContext>,
    /// How long the workers have to end, once the server has stopped.
    grace: Duration,
    stopped: Option<Instant>,
    program: Program,
    pub(super) launcher: Launcher,
    outputs: Receiver<(WorkerId, WorkerOutput)>,
    workers: HashMap<WorkerId, Process>,
    spawned: u64,
    serving: Service,
    /// The last build that became ready.
    good: Option<Arc<Build>>,
    /// How often that build has ended by itself.
    endings: u32,
    /// The good build before that one.
    earlier: Option<Arc<Build>>,
    is_closed: bool,
    clock: Interval,
    events: VecDeque<PoolEvent>,
}

impl Pool {
    /// Starts the first worker. Clients of HTTP connect at `address`.
    pub(super) fn new(
        server: &Server,
        address: Option<SocketAddr>,
        grace: Duration,
    ) -> Result<Self> {
        let transport = &server.transport;
        transport.trace.open()?;
        let (sender, outputs) = channel(64);
        let backlog = || Quota::new(transport.limits.bytes_in_flight);
        let inheritance = Inheritance { key: random_key(), address };
        let mut pool = Self {
            server: Arc::clone(transport),
            grace,
            stopped: None,
            program: Program::of_this_process()?,
            launcher: Launcher {
                inheritance,
                outputs: sender,
                inbound: backlog(),
                outbound: backlog(),
            },
            outputs,
            workers: HashMap::new(),
            spawned: 0,
            serving: Service::Paused { until: Instant::now(), has_failed: false },
            good: None,
            endings: 0,
            earlier: None,
            is_closed: false,
            clock: interval(TICK),
            events: VecDeque::new(),
        };
        pool.clock.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let first = pool.program.open().and_then(|build| pool.spawn(Arc::new(build)));
        first.map_err(|error| {
            Error::fault(format!("cannot start `{}`: {error}", pool.program.path.display()))
        })?;
        Ok(pool)
    }

    /// Waits for the first worker, which the next event announces, or for the server to stop.
    pub(super) async fn start(&mut self) -> Result<()> {
        while !self.is_closed {
            if self.workers.is_empty() {
                return Err(Error::fault("the server did not start"));
            }
            if let event @ PoolEvent::Switched(..) = self.next().await {
                self.events.push_front(event);
                break;
            }
        }
        Ok(())
    }

    pub(super) fn current(&self) -> Option<WorkerId> {
        match self.serving {
            Service::Worker(id) if !self.is_closed => Some(id),
            _ => None,
        }
    }

    /// Whether requests are to wait, because there will soon be a worker again.
    pub(super) fn is_between_workers(&self) -> bool {
        !self.is_closed
            && !matches!(
                self.serving,
                Service::Worker(_) | Service::Paused { has_failed: true, .. }
            )
    }

    pub(super) fn has_ended(&self) -> bool {
        self.is_closed && self.workers.is_empty() && self.events.is_empty()
    }

    pub(super) fn send(&self, worker: WorkerId, line: &[u8]) {
        if let Some(input) = self.workers.get(&worker).and_then(|process| process.input.as_ref()) {
            input.send(line);
        }
    }

    /// For what concerns one request, wherever that runs.
    pub(super) fn send_to_all(&self, line: &[u8]) {
        for (id, _) in self.workers.iter().filter(|(_, process)| process.is_ready()) {
            self.send(*id, line);
        }
    }

    /// Lets each earlier worker end that `is_idle`.
    pub(super) fn retire(&mut self, is_idle: impl Fn(WorkerId) -> bool) {
        for (id, process) in &mut self.workers {
            if process.is_ready() && self.serving != Service::Worker(*id) && is_idle(*id) {
                process.input = None;
            }
        }
    }

    /// Lets every worker finish its work and end, and starts no other.
    pub(super) fn close(&mut self) {
        self.is_closed = true;
        self.workers.retain(|_, process| process.is_ready());
        self.workers.values_mut().for_each(|process| process.input = None);
    }

    /// Nothing is lost if its future is dropped.
    pub(super) async fn next(&mut self) -> PoolEvent {
        loop {
            if let Some(event) = self.events.pop_front() {
                return event;
            }
            tokio::select! {
                Some((id, output)) = self.outputs.recv() => match output {
                    WorkerOutput::Line(line) => return PoolEvent::Line(id, line),
                    WorkerOutput::Ready(port) => self.welcome(id, port),
                    WorkerOutput::End => self.lose(id),
                },
                () = self.server.lifecycle.stopping(), if self.stopped.is_none() => {
                    self.stopped = Some(Instant::now());
                    self.close();
                    return PoolEvent::Tick;
                }
                _ = self.clock.tick() => {
                    if self.stopped.is_some_and(|since| since.elapsed() > self.grace) {
                        self.workers.values_mut().for_each(Process::kill);
                    }
                    self.reap();
                    if !self.is_closed {
                        self.follow_program();
                        self.restart();
                        self.report_slow_starts();
                    }
                    self.events.push_back(PoolEvent::Tick);
                }
            }
        }
    }

    fn say(&self, news: impl fmt::Display) {
        stderr::write_soon(format!("{}: {news}\n", self.server.info.name).as_bytes());
    }

    fn spawn(&mut self, build: Arc<Build>) -> io::Result<WorkerId> {
        self.spawned += 1;
        let id = WorkerId(self.spawned);
        let from = self.program.runnable(&build)?;
        self.workers.insert(id, self.launcher.spawn(id, build, from)?);
        Ok(id)
    }

    fn follow_program(&mut self) {
        if !self.program.is_rebuilt() {
            return;
        }
        match self.program.open().and_then(|build| self.spawn(Arc::new(build))) {
            Ok(new) => {
                let before = self.workers.len();
                self.workers.retain(|id, process| {
                    process.is_ready() || *id == new || self.serving == Service::Starting(*id)
                });
                if self.workers.len() < before {
                    self.say("a build that was still starting is given up for a newer one");
                }
            }
            // Its writer still has it open.
            Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => {
                self.program.try_again();
            }
            Err(error) => self.reject(error),
        }
    }

    fn reject(&self, why: impl fmt::Display) {
        if self.good.is_some() {
            self.say(format_args!(
                "the new build did not start ({why}), so the last good one serves on"
            ));
        }
    }

    fn report_slow_starts(&mut self) {
        if self.workers.values_mut().any(|process| process.has_become_late(SLOW_START)) {
            let waits = match self.current() {
                Some(_) => "the last good one serves until it is",
                None => "requests wait until it is",
            };
            let seconds = SLOW_START.as_secs();
            self.say(format_args!("a build is not ready after {seconds} seconds, and {waits}"));
        }
    }

    /// Makes a worker that is ready the current one, unless a later build has overtaken it.
    fn welcome(&mut self, id: WorkerId, port: Option<u16>) {
        let Some(process) = self.workers.get_mut(&id) else { return };
        process.starting_from = None;
        let build = Arc::clone(&process.build);
        if self.good.as_ref().is_none_or(|good| good.number < build.number) {
            self.earlier = self.good.replace(build);
            self.endings = 0;
            if self.earlier.is_some() {
                self.say("reloaded");
            }
        } else if self.serving != Service::Starting(id) {
            return;
        }
        self.serving = Service::Worker(id);
        self.events.push_back(PoolEvent::Switched(id, port));
    }

    fn lose(&mut self, id: WorkerId) {
        let Some(process) = self.workers.get_mut(&id) else { return };
        process.has_output = false;
        process.input = None;
        if self.serving == Service::Worker(id) {
            self.serving = Service::Ending(id);
        }
        self.events.push_back(PoolEvent::Lost(id));
    }

    fn reap(&mut self) {
        let ended = self.workers.iter_mut().filter_map(|(id, it)| Some((*id, it.status()?)));
        for (id, status) in ended.collect::<Vec<_>>() {
            self.lose(id);
            let was_ready = self.workers.remove(&id).is_some_and(|process| process.is_ready());
            match self.serving {
                _ if self.is_closed => {}
                Service::Ending(current) if current == id => self.pause(status, false),
                Service::Starting(restarted) if restarted == id => self.pause(status, true),
                _ if !was_ready => self.reject(status),
                _ if status.success() => {}
                _ => self.say(format_args!("an earlier build ended ({status})")),
            }
        }
    }

    /// The good build has ended, or `has_failed` to start again.
    fn pause(&mut self, why: impl fmt::Display, mut has_failed: bool) {
        self.endings += 1;
        if self.endings >= MOST_ENDINGS && self.earlier.is_some() {
            self.say(format_args!(
                "the program keeps ending ({why}), so the build before it serves"
            ));
            self.good = self.earlier.take();
            self.endings = 0;
            has_failed = false;
        } else {
            self.say(format_args!("the program ended ({why}), and is started again"));
        }
        let wait = if self.endings > 1 { PAUSE } else { Duration::ZERO };
        self.serving = Service::Paused { until: Instant::now() + wait, has_failed };
    }

    fn restart(&mut self) {
        if let (Service::Paused { until, .. }, Some(good)) = (self.serving, self.good.clone())
            && until <= Instant::now()
        {
            match self.spawn(good) {
                Ok(id) => self.serving = Service::Starting(id),
                Err(error) => self.pause(error, true),
            }
        }
    }
}

fn random_key() -> String {
    [(); 2].map(|()| format!("{:032x}", u128::from_ne_bytes(crypto::random()))).concat()
}

//! The time that a request spends waiting for its client, which no timeout counts.

use std::time::Duration;

use tokio::time::Instant;

use super::Exchange;
use crate::base::OnDrop;

#[derive(Default)]
struct WaitClock {
    waits: usize,
    since: Option<Instant>,
    earlier: Duration,
}

impl WaitClock {
    fn total(&self) -> Duration {
        self.earlier + self.since.map(|since| since.elapsed()).unwrap_or_default()
    }
}

impl Exchange {
    /// The request waits for its client until the guard is dropped.
    pub(crate) fn wait_on_client(&self) -> OnDrop<impl FnOnce()> {
        let slot = self.slot::<WaitClock>();
        {
            let mut clock = slot.lock();
            clock.waits += 1;
            clock.since.get_or_insert_with(Instant::now);
        }
        OnDrop::new(move || {
            let mut clock = slot.lock();
            clock.waits -= 1;
            if clock.waits == 0 {
                clock.earlier = clock.total();
                clock.since = None;
            }
        })
    }

    pub(crate) fn waits_on_client(&self) -> bool {
        self.used_slot::<WaitClock>().is_some_and(|clock| clock.lock().waits > 0)
    }

    /// For how long the request has waited for its client.
    pub(crate) fn time_waited(&self) -> Duration {
        self.used_slot::<WaitClock>().map(|clock| clock.lock().total()).unwrap_or_default()
    }
}

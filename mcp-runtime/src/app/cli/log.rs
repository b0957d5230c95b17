//! The log of a server that is run from its command line.

use std::io::{IsTerminal, Write};

use tracing::Level;

use crate::{app::settings::table, base::stderr};

/// Logs to stderr under `RUST_LOG`, unless the author has set a subscriber.
pub(crate) fn log_to_stderr() {
    use tracing_subscriber::{filter::Targets, prelude::*};

    let wanted = table::LOG.text();
    let filter = wanted.map(|text| text.parse::<Targets>()).transpose().unwrap_or_else(|error| {
        eprintln!("warning: `RUST_LOG` is not like `info` or `mcp_runtime=debug`: {error}");
        None
    });
    let filter = filter.unwrap_or_else(|| Targets::new().with_default(Level::WARN));
    let important = || LogLine { is_important: true };
    let writer = important.with_max_level(Level::WARN).or_else(|| LogLine { is_important: false });
    let mut output = tracing_subscriber::fmt::layer().with_writer(writer);
    // Any crate in the build can turn on the feature that makes colour the default.
    if !std::io::stderr().is_terminal() {
        output = output.with_ansi(false);
    }
    // This fails if there is a subscriber already, and that one is to stay.
    let _ = tracing_subscriber::registry().with(filter).with(output).try_init();
}

/// Stderr by way of its queue, so that logging never blocks.
struct LogLine {
    /// Whether the process might end next, so that the line is worth a brief wait.
    is_important: bool,
}

impl Write for LogLine {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        stderr::write_soon(line);
        if self.is_important {
            stderr::flush();
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

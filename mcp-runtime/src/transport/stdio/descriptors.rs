//! Takes stdin and stdout for the protocol alone, so that no `println!`, C library or child process
//! can corrupt it. Where descriptors cannot be replaced, they are shared.

pub(crate) use platform::{closed, take_stdin, take_stdout};

#[cfg(unix)]
mod platform {
    use std::{
        fs::File,
        io::{Result, stderr, stdin, stdout},
        os::fd::AsFd,
        time::Duration,
    };

    use rustix::{
        event::{PollFd, PollFlags, Timespec, poll},
        stdio::{dup2_stdin, dup2_stdout},
    };

    use super::super::Outlet;

    /// The duplicate is closed in any child.
    pub(crate) fn take_stdin() -> Result<File> {
        let private = stdin().as_fd().try_clone_to_owned()?;
        dup2_stdin(File::open("/dev/null")?)?;
        Ok(private.into())
    }

    /// What `print!` has buffered and not yet written goes to stderr too.
    pub(crate) fn take_stdout() -> Result<File> {
        let private = stdout().as_fd().try_clone_to_owned()?;
        dup2_stdout(stderr())?;
        Ok(private.into())
    }

    impl Outlet for File {
        fn has_room(&self) -> bool {
            events(self, PollFlags::OUT) == PollFlags::OUT
        }
    }

    fn events(file: &File, wanted: PollFlags) -> PollFlags {
        let mut watched = [PollFd::new(file, wanted)];
        poll(&mut watched, Some(&Timespec::default()))
            .map_or(PollFlags::empty(), |_| watched[0].revents())
    }

    /// Completes when nobody reads `output` any more, even if nothing is being written.
    pub(crate) fn closed(output: &File) -> Result<impl Future<Output = ()> + use<>> {
        let output = output.try_clone()?;
        Ok(async move {
            loop {
                tokio::time::sleep(Duration::from_millis(500)).await;
                if events(&output, PollFlags::empty()).intersects(PollFlags::ERR | PollFlags::HUP) {
                    return;
                }
            }
        })
    }
}

#[cfg(not(unix))]
#[expect(clippy::unnecessary_wraps, reason = "the signatures are those of Unix")]
mod platform {
    use std::io::{Result, Stdin, Stdout, stdin, stdout};

    pub(crate) fn take_stdin() -> Result<Stdin> {
        Ok(stdin())
    }

    pub(crate) fn take_stdout() -> Result<Stdout> {
        Ok(stdout())
    }

    impl super::super::Outlet for Stdout {}

    /// Here a closed stdout shows at the next write.
    pub(crate) fn closed(_: &Stdout) -> Result<std::future::Pending<()>> {
        Ok(std::future::pending())
    }
}

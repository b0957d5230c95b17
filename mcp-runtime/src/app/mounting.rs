//! The builder's method for mounts.

use super::ServerBuilder;
use crate::features::mount::Remote;

/// # Other servers
impl<Items, States> ServerBuilder<Items, States> {
    /// Offers the items of another server as this one's, in the toolset `prefix`. Its tools and prompts
    /// are named `prefix_name`, or keep their names if `prefix` is empty. URIs stay.
    ///
    /// The server's own items win a clash, and then the earlier mount.
    pub fn mount(self, prefix: &str, remote: Remote) -> Self {
        self.set(|settings| settings.mounts.push((prefix.to_owned(), remote)))
    }
}

//! The items of other servers, as a source.
//!
//! Each mount has a `link` to its `remote`, or one for each party where a session or credentials are
//! private. A link keeps the remote's `lists` as `items`, whose handler is the `relay`, and passes on
//! its `changes`.

mod changes;
mod items;
mod link;
mod links;
mod lists;
mod relay;
mod remote;

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use mcp_runtime_core::name::check_prefix;
pub use remote::Remote;

use self::{
    link::MountLink,
    links::{Mount, MountSettings},
    lists::{Listing, Wanted},
};
use crate::{
    base::{Error, Limits, Quota, Result},
    catalog::{ItemSource, Offer, SourcedItem},
    client::remote::Peer,
    engine::{MoreInstructions, Setup},
    protocol::{ItemKind, List},
    request::{Hub, RequestContext},
};

/// The longest that the first list waits for a mount.
const FIRST_WAIT: Duration = Duration::from_secs(10);

/// A server's mounts, in the order in which they win clashes.
#[derive(Clone)]
pub(crate) struct Mounts(Arc<[Mount]>);

/// What one mount has of a kind, for one request.
struct Offered<'a> {
    mount: &'a Mount,
    link: Result<Arc<MountLink>>,
    listings: Vec<Arc<Listing>>,
}

impl Offered<'_> {
    fn items(&self) -> impl Iterator<Item = SourcedItem> {
        self.listings.iter().flat_map(|listing| listing.items())
    }
}

impl Mounts {
    pub(crate) fn new(
        remotes: Vec<(String, Remote)>,
        limits: &Arc<Limits>,
        memory: &Arc<Quota>,
        hub: &Arc<Hub>,
        timeout: Option<Duration>,
    ) -> Result<Self> {
        let mut mounts: Vec<Mount> = Vec::new();
        for (prefix, remote) in remotes {
            let refuse =
                |why: &dyn std::fmt::Display| Error::fault(format!("mount `{prefix}`: {why}"));
            if !prefix.is_empty() {
                check_prefix(&prefix).map_err(|why| refuse(&why))?;
                if mounts.iter().any(|earlier| earlier.settings.prefix == prefix) {
                    return Err(refuse(&"another has this prefix"));
                }
            }
            remote.mistake.as_ref().map_or(Ok(()), |why| Err(refuse(why)))?;
            let label = match &*prefix {
                "" => "the mounted server".to_owned(),
                prefix => format!("the server `{prefix}`"),
            };
            mounts.push(Mount::new(MountSettings {
                peer: Peer {
                    label: label.into(),
                    limits: Arc::clone(limits),
                    memory: Arc::clone(memory),
                },
                // The server's timeout binds a source, and a frozen mount must not fail the list.
                first_wait: timeout.map_or(FIRST_WAIT, |timeout| FIRST_WAIT.min(timeout / 3)),
                hub: Arc::clone(hub),
                prefix,
                remote,
            }));
        }
        Ok(Self(mounts.into()))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn install(&self, setup: &mut Setup) {
        if self.is_empty() {
            return;
        }
        let offers = setup.pipeline.registry.offers();
        offers.add(Offer::Catalog);
        offers.add(Offer::Notifier);
        let this = self.clone();
        setup.services.insert(MoreInstructions(Box::new(move || {
            let this = this.clone();
            Box::pin(async move {
                join_all(this.0.iter().map(Mount::instructions))
                    .await
                    .into_iter()
                    .flatten()
                    .collect()
            })
        })));
        let this = self.clone();
        setup.starters.push(Box::new(move |_| this.0.iter().for_each(Mount::start)));
    }

    /// Ends the children and the sessions.
    pub(crate) async fn close(&self) {
        join_all(self.0.iter().map(Mount::close)).await;
    }

    /// Every listed item. Fails if a mount cannot give its lists now.
    pub(crate) async fn all_items(&self, context: &RequestContext) -> Result<Vec<SourcedItem>> {
        let of_mount = async |mount: &Mount| {
            let link = mount.link(context).await?;
            let mut items = Vec::new();
            for list in List::CORE {
                items.extend(link.fetch(list, None).await?.items());
            }
            Ok(items)
        };
        let all: Result<Vec<_>> = join_all(self.0.iter().map(of_mount)).await.into_iter().collect();
        Ok(all?.concat())
    }

    async fn offered(
        &self,
        lists: &[List],
        wanted: Wanted,
        is_asked: impl Fn(&Mount) -> bool,
        context: &RequestContext,
    ) -> Vec<Offered<'_>> {
        let asked = self.0.iter().filter(|mount| is_asked(mount)).map(|mount| async move {
            let link = mount.link(context).await;
            let listings =
                link.iter().flat_map(|link| lists.iter().map(|list| link.listing(*list, wanted)));
            let listings =
                join_all(listings.collect::<Vec<_>>()).await.into_iter().flatten().collect();
            Offered { mount, link, listings }
        });
        join_all(asked.collect::<Vec<_>>()).await
    }

    async fn find_named(
        &self,
        kind: ItemKind,
        name: &str,
        context: &RequestContext,
    ) -> Result<Vec<SourcedItem>> {
        let is_meant = |mount: &Mount| mount.settings.own_name(name).is_some();
        let mut offered = Vec::new();
        for wanted in [Wanted::Known, Wanted::Current] {
            offered = self.offered(&[kind.list()], wanted, is_meant, context).await;
            let found = offered.iter().find_map(|Offered { mount, listings, .. }| {
                listings.first()?.get(mount.settings.own_name(name)?)
            });
            if let Some(entry) = found {
                return Ok(vec![entry.item.clone()]);
            }
        }
        if kind == ItemKind::Tool
            && context.client_capabilities().apps()
            && let Some(item) = self.find_for_view(name, context).await?
        {
            return Ok(vec![item]);
        }
        for Offered { mount, link, listings } in &offered {
            let may_know = context.exchange().origin.principal.holds(&mount.settings.remote.scopes);
            if listings.is_empty() && may_know {
                return Err(link
                    .as_ref()
                    .map_or_else(Error::clone, |link| link.why_unlisted(kind.list())));
            }
        }
        Ok(offered.iter().flat_map(Offered::items).collect())
    }

    /// A view calls the tools of its own server by the names that they have there.
    async fn find_for_view(
        &self,
        name: &str,
        context: &RequestContext,
    ) -> Result<Option<SourcedItem>> {
        let has_prefix = |mount: &Mount| !mount.settings.prefix.is_empty();
        let offered = self.offered(&[List::Tools], Wanted::Known, has_prefix, context).await;
        let mut found = offered.iter().filter_map(|Offered { link, listings, .. }| {
            let tools = listings.first().filter(|tools| tools.views().next().is_some())?;
            Some(items::under_own_name(link.as_ref().ok()?, tools.get(name)?))
        });
        let first = found.next();
        if found.next().is_some() {
            let why = format!("several mounted servers with views have a tool `{name}`");
            return Err(Error::invalid_params(why));
        }
        first.transpose()
    }

    async fn find_resource(&self, uri: &str, context: &RequestContext) -> Result<Vec<SourcedItem>> {
        let lists = [List::Resources, List::Templates];
        let mut offered = Vec::new();
        for wanted in [Wanted::Known, Wanted::Current] {
            offered = self.offered(&lists, wanted, |_| true, context).await;
            let listings = || offered.iter().flat_map(|offered| &offered.listings);
            if let Some(entry) = listings().find_map(|listing| listing.get(uri)) {
                return Ok(vec![entry.item.clone()]);
            }
            // The view decides among all of them, and so sees other spellings of a URI.
            if listings().any(|listing| listing.has_template_for(uri)) {
                return Ok(offered.iter().flat_map(Offered::items).collect());
            }
        }
        // A server may well ignore these, and serve a resource that the caller is not to see.
        let bare = &uri[..uri.find(['?', '#']).unwrap_or(uri.len())];
        let mut listings = offered.iter().flat_map(|offered| &offered.listings);
        if listings.any(|listing| listing.get(bare).is_some() || listing.has_template_for(bare)) {
            return Ok(offered.iter().flat_map(Offered::items).collect());
        }
        // A server need not list the links in its results, nor its views.
        let lists: &[_] = if uri.starts_with("ui://") { &[List::Tools] } else { &[] };
        let tools = self.offered(lists, Wanted::Known, |_| true, context).await;
        let has_view = |it: &&Offered<'_>| {
            it.listings.iter().flat_map(|it| it.views()).any(|view| view == uri)
        };
        let is_open = |it: &&Offered<'_>| {
            it.mount.settings.remote.only.is_none() && it.listings.iter().any(|it| it.is_offered)
        };
        let likeness =
            |it: &&Offered<'_>| it.listings.iter().map(|listing| listing.likeness(uri)).max();
        let owner = tools.iter().find(has_view);
        let owner = owner.or_else(|| offered.iter().rev().filter(is_open).max_by_key(likeness));
        let unlisted = owner.and_then(|owner| items::unlisted(owner.link.as_ref().ok()?, uri));
        Ok(offered.iter().flat_map(Offered::items).chain(unlisted).collect())
    }
}

impl ItemSource for Mounts {
    fn kinds(&self) -> &[ItemKind] {
        &[ItemKind::Tool, ItemKind::Resource, ItemKind::Prompt]
    }

    fn toolsets(&self) -> Vec<String> {
        let prefixes = self.0.iter().map(|mount| mount.settings.prefix.clone());
        prefixes.filter(|prefix| !prefix.is_empty()).collect()
    }

    fn scopes(&self) -> Vec<String> {
        let scopes = self.0.iter().flat_map(|mount| &mount.settings.remote.scopes);
        scopes.map(ToString::to_string).collect()
    }

    async fn list(&self, kind: ItemKind, ctx: &RequestContext) -> Result<Vec<SourcedItem>> {
        let lists: Vec<_> = List::CORE.into_iter().filter(|list| list.kind() == kind).collect();
        // A completion comes with every key that the user types.
        let is_typing = ctx.exchange().request.method_name() == "completion/complete";
        let wanted = if is_typing { Wanted::Known } else { Wanted::Current };
        let offered = self.offered(&lists, wanted, |_| true, ctx).await;
        Ok(offered.iter().flat_map(Offered::items).collect())
    }

    async fn find(
        &self,
        kind: ItemKind,
        subject: &str,
        ctx: &RequestContext,
    ) -> Result<Vec<SourcedItem>> {
        match kind {
            ItemKind::Tool | ItemKind::Prompt => self.find_named(kind, subject, ctx).await,
            ItemKind::Resource => self.find_resource(subject, ctx).await,
            _ => Ok(Vec::new()),
        }
    }
}

//! Makes a server from its builder: the one place where the layers are wired together.

use std::sync::{Arc, OnceLock};

use super::{Server, builder::Blueprint, settings::variables};
use crate::{
    base::{Error, Lifecycle, Quota, Result, TypeMap, Workers},
    catalog::{Catalog, Definition, Entry, ItemHook, NewItem, Offer, Registry},
    engine::{Engine, MethodTable, Pipeline, ProtocolExtension, Runner, Setup, Starter},
    features::{
        ExtensionInputs,
        core::CoreMethods,
        extensions,
        questions::{Questions, Waiting},
        subscriptions::{Notifier, Subscriptions},
    },
    protocol::{ServerInfo, trace::Trace},
    request::Hub,
    schema::{Policy, SchemaStyle, UnknownKeys},
    store::Records,
    transport::TransportContext,
};

#[expect(clippy::too_many_lines, reason = "it is one list of parts, with no decision in it")]
pub(super) fn assemble(blueprint: Blueprint) -> Result<Server> {
    let Blueprint { items, definitions, mut settings, state, middleware, mistake } = blueprint;
    mistake.map_or(Ok(()), Err)?;
    let (keys, backend) = settings.complete()?;
    #[cfg(any(feature = "login", feature = "webhooks"))]
    let callback_hosts = settings.callback_hosts()?;

    let info = Arc::new(settings.info);
    let limits = Arc::new(settings.limits);
    let state = Arc::new(state);
    let workers = Arc::<Workers>::default();
    let memory = Quota::new(limits.bytes_in_flight);
    let lifecycle = Arc::new(Lifecycle::new(backend.outlives_process()));
    let store = Arc::new(Records::new(backend.clone(), Arc::clone(&limits)));
    let hub = Arc::new(Hub::new(backend.clone(), limits.streams));
    let mut services = TypeMap::default();
    #[cfg(feature = "mount")]
    let has_mounts = !settings.mounts.is_empty();
    #[cfg(not(feature = "mount"))]
    let has_mounts = false;
    #[cfg(feature = "mount")]
    let mounts = crate::features::mount::Mounts::new(
        settings.mounts,
        &limits,
        &memory,
        &hub,
        settings.timeout,
    )?;
    #[cfg(feature = "mount")]
    if has_mounts {
        settings.sources.push(Box::new(mounts.clone()));
    }
    #[cfg(feature = "login")]
    if let Some(tokens) =
        settings.http.set_up_login(&crate::transport::http::auth::login::LoginServices {
            title: info.display_name(),
            keys: &keys,
            store: &store,
            hub: &hub,
            lifecycle: &lifecycle,
            states: &state,
            document_hosts: &callback_hosts,
        })?
    {
        services.insert(tokens);
    }
    #[cfg(feature = "http")]
    {
        settings.http.complete()?;
        settings.catalog.has_verifier = settings.http.has_login();
        let prefix = settings.http.scope_prefix().filter(|_| has_open_item(items, &definitions));
        settings.catalog.security_prefix = prefix.map(String::from);
    }
    let mut extensions = extensions(&ExtensionInputs {
        info: &info,
        limits: &limits,
        store: &store,
        backend: &backend,
        hub: &hub,
        workers: &workers,
        lifecycle: &lifecycle,
        has_mounts,
        #[cfg(feature = "search")]
        has_search: settings.has_search,
        #[cfg(feature = "skills")]
        items,
        #[cfg(feature = "events")]
        has_verifier: settings.catalog.has_verifier,
        #[cfg(all(feature = "events", feature = "cli", unix))]
        may_reload: super::cli::reload::is_worker(),
        #[cfg(all(feature = "events", not(all(feature = "cli", unix))))]
        may_reload: false,
        keys: &keys,
        #[cfg(feature = "webhooks")]
        callback_hosts: &callback_hosts,
    });
    let keeps_capabilities = !settings.extensions.is_empty() || !settings.sources.is_empty();
    extensions.extend(settings.extensions);

    let hooks = extensions.iter().cloned().map(item_hook).collect();
    let registry = Arc::new(Registry::new(settings.catalog.clone(), hooks, Arc::clone(&state)));
    if !middleware.is_empty() {
        registry.offers().add(Offer::Logging);
    }
    add_items(&registry, items, definitions)?;
    registry.add_toolsets_of(&settings.sources);
    registry.choose(settings.choice)?;
    variables::choose(&registry)?;

    let questions = Arc::new(Questions {
        info: Arc::clone(&info),
        keys,
        lifecycle: Arc::clone(&lifecycle),
        registry: Arc::clone(&registry),
        store: Arc::clone(&store),
        workers: Arc::clone(&workers),
        waiting: Waiting::new(&limits),
        confirm_fallback: settings.catalog.confirm_fallback,
        limits: Arc::clone(&limits),
        hub: Arc::clone(&hub),
    });
    let pipeline = Arc::new(Pipeline {
        registry: Arc::clone(&registry),
        middleware,
        observers: settings.observers,
        policy: Policy {
            null_clears: registry.schemas().style() != SchemaStyle::Nullable,
            buffered_values: limits.buffered_values,
            repairs: !settings.has_strict_arguments,
            unknown_keys: if settings.ignores_unknown_keys {
                UnknownKeys::Ignored
            } else {
                UnknownKeys::Refused
            },
            ..Policy::PLAIN
        },
        hooks: OnceLock::new(),
        page_size: settings.page_size,
        runner: Runner { timeout: settings.timeout },
        masking: settings.masking,
        result_bytes: limits.result_bytes,
    });

    let notifier = Arc::new(Notifier::new(Arc::clone(&registry), Arc::clone(&hub)));
    let catalog = Arc::new(Catalog::new(Arc::clone(&registry), Arc::clone(&hub)));
    services.insert_shared(Arc::clone(&questions));
    services.insert_shared(Arc::clone(&notifier));
    services.insert_shared(Arc::clone(&catalog));
    services.insert_shared(Arc::clone(&limits));
    let mut setup = Setup {
        pipeline: Arc::clone(&pipeline),
        methods: MethodTable::default(),
        services,
        hooks: vec![questions],
        topics: Vec::new(),
        sources: settings.sources,
        starters: vec![warn_of_long_instructions(&info)],
    };
    CoreMethods {
        info: Arc::clone(&info),
        registry: Arc::clone(&registry),
        pipeline: Arc::clone(&pipeline),
        store: Arc::clone(&store),
        hub: Arc::clone(&hub),
        extensions: extensions.clone(),
        keeps_capabilities,
    }
    .add_to(&mut setup.methods);
    install(&extensions, &mut setup)?;
    #[cfg(feature = "mount")]
    mounts.install(&mut setup);
    Subscriptions {
        pipeline,
        registry: Arc::clone(&registry),
        store: Arc::clone(&store),
        hub: Arc::clone(&hub),
        lifecycle: Arc::clone(&lifecycle),
        sources: std::mem::take(&mut setup.topics),
        limit: limits.subscriptions,
    }
    .add_to(&mut setup.methods);
    setup.methods.check()?;

    let engine = Arc::new(Engine::new(setup, state, Arc::clone(&memory), Arc::clone(&limits)));
    let trace = Arc::new(Trace::new(settings.trace));
    let context = TransportContext { info, limits, engine, hub, workers, memory, lifecycle, trace };
    let transport = Arc::new(context);
    Ok(Server {
        #[cfg(feature = "http")]
        http: crate::transport::http::HttpContext {
            server: Arc::clone(&transport),
            settings: Arc::new(settings.http),
            store,
            registry: Arc::clone(&registry),
        },
        transport,
        registry,
        notifier,
        catalog,
        #[cfg(feature = "mount")]
        mounts,
        #[cfg(feature = "cli")]
        author_options: settings.author_options,
        #[cfg(feature = "package")]
        package: Arc::new(settings.package),
    })
}

#[cfg(feature = "http")]
fn has_open_item(items: Entry, definitions: &[Definition]) -> bool {
    let stop_at_one = &mut |it: Definition| if it.is_anonymous { Err(()) } else { Ok(()) };
    definitions.iter().any(|it| it.is_anonymous) || items.try_for_each(stop_at_one).is_err()
}

fn add_items(registry: &Registry, items: Entry, definitions: Vec<Definition>) -> Result<()> {
    let mut schemas = registry.schemas();
    let mut add = |definition| registry.add(definition, &mut schemas).map(drop);
    items.try_for_each(&mut add)?;
    definitions.into_iter().try_for_each(add)?;
    registry.check_links()
}

/// It waits for the start, because the log is set up only then.
fn warn_of_long_instructions(info: &ServerInfo) -> Starter {
    /// As JavaScript counts characters.
    const LONGEST: usize = 4096;
    let length = info.instructions.as_ref().map_or(0, |text| text.encode_utf16().count());
    Box::new(move |_| {
        if length > LONGEST {
            tracing::warn!(
                "the instructions have {length} characters, and Claude Code gives its model only \
                 the first {LONGEST}: move the rest into descriptions or a skill"
            );
        }
    })
}

fn item_hook(extension: Arc<dyn ProtocolExtension>) -> ItemHook {
    Box::new(move |definition| extension.define(&mut NewItem(definition)))
}

fn install(extensions: &[Arc<dyn ProtocolExtension>], setup: &mut Setup) -> Result<()> {
    for (at, extension) in extensions.iter().enumerate() {
        let id = extension.id();
        if extensions[..at].iter().any(|earlier| earlier.id() == id) {
            return Err(Error::fault(format!("there is already an extension `{id}`")));
        }
        Arc::clone(extension).install(setup)?;
    }
    Ok(())
}

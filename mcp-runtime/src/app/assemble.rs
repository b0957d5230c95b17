//! Makes a server from its builder: the one place where the layers are wired together.

use std::sync::Arc;

use super::{Server, builder::Blueprint, server::ServerParts, settings::variables};
use crate::{
    base::{Lifecycle, Quota, Result, TypeMap, Workers},
    catalog::{Catalog, Definition, Entry, ItemHook, Offer, Registry},
    engine::{CallHook, Engine, MethodTable, Pipeline, Runner},
    features::{
        ExtensionInputs,
        core::CoreMethods,
        extensions,
        questions::{Questions, Waiting},
        subscriptions::{Notifier, Subscriptions},
    },
    protocol::trace::Trace,
    request::{Hub, Services},
    schema::{Policy, SchemaStyle},
    store::Records,
    transport::TransportContext,
};

#[expect(clippy::too_many_lines, reason = "it is one list of parts, with no decision in it")]
pub(super) fn assemble(blueprint: Blueprint) -> Result<Server> {
    let Blueprint { items, definitions, mut settings, state, middleware, mistake } = blueprint;
    mistake.map_or(Ok(()), Err)?;
    let (keys, backend) = settings.complete()?;
    #[cfg(feature = "webhooks")]
    let callback_hosts = settings.callback_hosts()?;

    let (info, limits, state) =
        (Arc::new(settings.info), Arc::new(settings.limits), Arc::new(state));
    let (workers, memory) = (Arc::<Workers>::default(), Quota::new(limits.bytes_in_flight));
    let lifecycle = Arc::new(Lifecycle::new(backend.outlives_process()));
    let store = Arc::new(Records::new(backend.clone(), Arc::clone(&limits)));
    let hub = Arc::new(Hub::new(backend.clone(), limits.streams));
    let extensions = extensions(&ExtensionInputs {
        info: &info,
        limits: &limits,
        store: &store,
        backend: &backend,
        hub: &hub,
        workers: &workers,
        lifecycle: &lifecycle,
        #[cfg(any(feature = "events", feature = "skills"))]
        page_size: settings.page_size,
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

    let hooks = extensions.iter().map(|extension| extension.clone() as Arc<dyn ItemHook>).collect();
    let registry = Arc::new(Registry::new(settings.catalog.clone(), hooks, Arc::clone(&state)));
    if !middleware.is_empty() {
        registry.offers().add(Offer::Logging);
    }
    add_items(&registry, items, definitions)?;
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
    let mut hooks: Vec<Arc<dyn CallHook>> = vec![Arc::clone(&questions) as _];
    hooks.extend(extensions.iter().filter_map(|extension| extension.call_hook()));
    let pipeline = Arc::new(Pipeline {
        registry: Arc::clone(&registry),
        middleware,
        policy: Policy {
            null_clears: registry.schemas().style() != SchemaStyle::Nullable,
            buffered_values: limits.buffered_values,
            ..settings.policy
        },
        hooks,
        runner: Runner { timeout: settings.timeout },
        masking: settings.masking,
        result_bytes: limits.result_bytes,
    });

    let mut methods = MethodTable::default();
    CoreMethods {
        info: Arc::clone(&info),
        registry: Arc::clone(&registry),
        pipeline: Arc::clone(&pipeline),
        store: Arc::clone(&store),
        hub: Arc::clone(&hub),
        extensions: extensions.clone(),
        page_size: settings.page_size,
    }
    .add_to(&mut methods);
    Subscriptions {
        pipeline: Arc::clone(&pipeline),
        registry: Arc::clone(&registry),
        store: Arc::clone(&store),
        hub: Arc::clone(&hub),
        lifecycle: Arc::clone(&lifecycle),
        sources: extensions.iter().filter_map(|extension| extension.topics()).collect(),
        limit: limits.subscriptions,
    }
    .add_to(&mut methods);

    let notifier = Arc::new(Notifier::new(Arc::clone(&registry), Arc::clone(&hub)));
    let catalog = Arc::new(Catalog::new(Arc::clone(&registry), Arc::clone(&hub)));
    let mut features = TypeMap::default();
    features.insert_shared(Arc::clone(&questions));
    features.insert_shared(Arc::clone(&notifier));
    features.insert_shared(Arc::clone(&catalog));
    features.insert_shared(Arc::clone(&limits));
    extensions.iter().try_for_each(|extension| extension.add_services(&mut features))?;

    let services = Services { state, features, memory: Arc::clone(&memory) };
    let engine =
        Arc::new(Engine::new(services, methods, pipeline, extensions, Arc::clone(&limits)));
    let trace = Arc::new(Trace::new(settings.trace));
    let context = TransportContext { info, limits, engine, hub, workers, memory, lifecycle, trace };
    let transport = Arc::new(context);
    Ok(Server::new(ServerParts {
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
        #[cfg(feature = "cli")]
        author_options: settings.author_options,
        #[cfg(feature = "package")]
        package: settings.package,
    }))
}

fn add_items(registry: &Arc<Registry>, items: Entry, definitions: Vec<Definition>) -> Result<()> {
    let mut schemas = registry.schemas();
    let mut add = |definition| registry.add(definition, &mut schemas).map(drop);
    items.try_for_each(&mut add)?;
    definitions.into_iter().try_for_each(add)?;
    #[cfg(feature = "search")]
    if registry.has_search() {
        crate::features::search::add_tools(registry)?;
    }
    Ok(())
}

//! Values that were passed on to a handler: by middleware, or by a tower layer around HTTP.

use std::{any::type_name, sync::Arc};

use crate::{
    base::{Error, Result},
    request::{Extension, FromContext, PassedValues, RequestContext, Requirement},
};

impl RequestContext {
    /// A value that middleware passed on, or that a tower layer put on the HTTP request. For
    /// `http::request::Parts`, it is the head of that request.
    pub fn extension<T: Clone + Send + Sync + 'static>(&self) -> Option<T> {
        let passed = self.exchange().used_slot::<PassedValues>().and_then(|all| all.lock().0.get());
        let passed = passed.map(|value: Arc<T>| T::clone(&value));
        #[cfg(feature = "http")]
        let passed = passed.or_else(|| {
            let parts = self.http_parts()?;
            parts.extensions.get().or((parts as &dyn std::any::Any).downcast_ref()).cloned()
        });
        passed
    }
}

impl<T: Clone + Send + Sync + 'static> FromContext for Extension<T> {
    fn from_context(ctx: &RequestContext) -> Result<Self> {
        let missing = || match type_name::<T>() {
            "http::request::Parts" => {
                Error::text("this needs an HTTP request, and the call came by none")
            }
            name => Error::text(format!("nothing passed on a `{name}`")),
        };
        ctx.extension().map(Self).ok_or_else(missing)
    }

    fn requirement() -> Requirement {
        Requirement::Nothing
    }
}

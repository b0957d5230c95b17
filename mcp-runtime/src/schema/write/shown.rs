//! An argument's schema, which every parameter of a type shares until one adds to it.

use std::{
    borrow::Cow,
    ops::Deref,
    sync::{Arc, OnceLock},
};

use serde_json::Value;

use super::{Nulls, SchemaStyle, advertised_input};

#[derive(Clone)]
pub(crate) struct ShownSchema(Arc<Forms>);

#[derive(Clone)]
struct Forms {
    schema: Value,
    /// One for each of [`Nulls`].
    listed: [OnceLock<Box<Value>>; 3],
}

impl ShownSchema {
    pub(crate) fn new(schema: Value) -> Self {
        Self(Arc::new(Forms { schema, listed: Default::default() }))
    }

    /// The schema of this parameter alone.
    pub(crate) fn edit(&mut self) -> &mut Value {
        let forms = Arc::make_mut(&mut self.0);
        forms.listed = Default::default();
        &mut forms.schema
    }

    /// The schema as it is listed. That is kept only if it is shared, since an item is listed once.
    /// A server has one `style`.
    pub(crate) fn listed(&self, style: SchemaStyle, nulls: Nulls) -> Cow<'_, Value> {
        let fit = || advertised_input(&self.0.schema, style, nulls);
        match Arc::strong_count(&self.0) {
            1 => Cow::Owned(fit()),
            _ => Cow::Borrowed(self.0.listed[nulls as usize].get_or_init(|| Box::new(fit()))),
        }
    }
}

impl Deref for ShownSchema {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0.schema
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_edit_after_a_listing_shows_in_its_own_parameter_alone() {
        let first = ShownSchema::new(json!({ "type": "string" }));
        let mut second = first.clone();
        assert_eq!(
            *second.listed(SchemaStyle::Portable, Nulls::Nowhere),
            json!({ "type": "string" })
        );

        second.edit()["title"] = "Name".into();
        let third = second.clone();
        assert_eq!(third.listed(SchemaStyle::Portable, Nulls::Nowhere)["title"], "Name");
        assert_eq!(
            *first.listed(SchemaStyle::Portable, Nulls::Nowhere),
            json!({ "type": "string" })
        );
    }
}

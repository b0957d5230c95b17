//! Writes the one URI that stands for a template's values.

use percent_encoding::percent_encode_byte;

use super::{Captured, Place, Reach, Step, UriTemplate};
use crate::uri;

impl UriTemplate {
    /// The URI of `values`, which has an entry for each of [`Self::variables`]. The fixed text is the
    /// template's, query variables are in its order, and only what must be escaped is.
    pub fn expand(&self, values: &[Option<Captured>]) -> String {
        let has_value = |step: &Step| match step {
            Step::Slot(slot) => values[slot.variable].is_some(),
            Step::Literal(_) => true,
        };
        let form = self.forms.iter().find(|steps| steps.iter().all(has_value));
        let steps = form.map_or(&[][..], Vec::as_slice);
        let mut text = String::new();
        for (at, step) in steps.iter().enumerate() {
            let slot = match step {
                Step::Slot(slot) => slot,
                Step::Literal(literal) => {
                    text.push_str(literal);
                    continue;
                }
            };
            let mut delimiters = String::from("?#");
            if slot.reach != Reach::Segments {
                delimiters.push('/');
                if let Some(Step::Literal(next)) = steps.get(at + 1) {
                    delimiters.extend(next.chars().next().filter(char::is_ascii_punctuation));
                }
            }
            if slot.reach == Reach::Assigned {
                text.push('=');
            }
            if let Some(value) = &values[slot.variable] {
                write(value, slot.separator.unwrap_or(','), &delimiters, &mut text);
            }
        }
        self.write_query(values, &mut text);
        if let Some(value) = self.fragment.and_then(|variable| values[variable].as_ref()) {
            text.push('#');
            write(value, ',', "#", &mut text);
        }
        uri::normalize_escapes(&text).into_owned()
    }

    fn write_query(&self, values: &[Option<Captured>], text: &mut String) {
        let Some(mut opening) = self.query else { return };
        for (variable, value) in self.variables.iter().zip(values) {
            let Some(value) = value.as_ref().filter(|_| variable.place == Place::NamedQuery) else {
                continue;
            };
            let pairs = match value {
                Captured::Many(items) if variable.is_list => {
                    items.iter().cloned().map(Captured::One).collect()
                }
                whole => vec![whole.clone()],
            };
            for value in pairs {
                text.push(std::mem::replace(&mut opening, '&'));
                text.extend([&variable.name, "="]);
                write(&value, ',', "&#", text);
            }
        }
    }
}

fn write(value: &Captured, separator: char, delimiters: &str, text: &mut String) {
    let (items, separator) = match value {
        Captured::One(item) => (std::slice::from_ref(item), None),
        Captured::Many(items) => (&items[..], Some(separator)),
    };
    for (at, item) in items.iter().enumerate() {
        text.extend(separator.filter(|_| at > 0));
        for character in item.chars() {
            let is_special =
                character == '%' || Some(character) == separator || delimiters.contains(character);
            match u8::try_from(character) {
                Ok(byte) if is_special => text.push_str(percent_encode_byte(byte)),
                _ => text.push(character),
            }
        }
    }
}

//! The words by which a tool is found, and BM25 over them, in two fields. Each term of each document is
//! weighed once, when the index is made, so that a search only adds weights up.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, BinaryHeap, HashMap, HashSet},
};

use heck::ToSnakeCase;
use rust_stemmers::{Algorithm, Stemmer};
use serde_json::Value;
use unicode_segmentation::UnicodeSegmentation;

use crate::catalog::Item;

/// Many tools take a `repository`, and few of them are about repositories.
const ARGUMENT_WEIGHT: f32 = 0.3;
/// BM25's usual constants: how soon a repeated term stops counting, and how much length matters.
const K1: f32 = 1.2;
const B: f32 = 0.75;

#[derive(Default)]
pub(super) struct Ranking {
    words: Words,
    documents: usize,
    /// By term: the documents that have it, and what it adds to their scores.
    postings: HashMap<String, Vec<(usize, f32)>>,
    /// Each group of names that only stop words tell apart, such as `scale_up` and `scale_down`.
    siblings: Vec<Vec<Sibling>>,
    /// By a name's [`letters`]: the documents that have that name.
    names: HashMap<String, Vec<usize>>,
}

struct Sibling {
    document: usize,
    stop_words: BTreeSet<String>,
}

impl Ranking {
    pub(super) fn new(documents: &[Document]) -> Self {
        let mut this = Self { documents: documents.len(), ..Self::default() };
        let mut groups = HashMap::<_, Vec<_>>::new();
        for (at, Document { names, .. }) in documents.iter().enumerate() {
            for name in names {
                this.names.entry(letters(name)).or_default().push(at);
            }
            let mut stems = Vec::new();
            let mut stop_words = parts(&names[0]);
            stop_words.retain(|word| {
                let before = stems.len();
                stems.extend(this.words.tokenize(word));
                stems.len() == before
            });
            groups.entry(stems).or_default().push(Sibling { document: at, stop_words });
        }
        let differ =
            |group: &Vec<Sibling>| group.iter().any(|it| it.stop_words != group[0].stop_words);
        this.siblings = groups.into_values().filter(differ).collect();
        this.add_field(documents.iter().map(|it| &it.purpose), 1.0);
        this.add_field(documents.iter().map(|it| &it.arguments), ARGUMENT_WEIGHT);
        this
    }

    #[expect(clippy::cast_precision_loss, reason = "a score needs no exact count")]
    fn add_field<'a>(&mut self, texts: impl Iterator<Item = &'a String>, weight: f32) {
        let mut lengths = Vec::new();
        // By term: the documents that have it, and how often.
        let mut counts = HashMap::<String, Vec<(usize, f32)>>::new();
        for (at, text) in texts.enumerate() {
            let terms = self.words.tokenize(text);
            lengths.push(terms.len() as f32);
            for term in terms {
                let documents = counts.entry(term).or_default();
                match documents.last_mut() {
                    Some((last, count)) if *last == at => *count += 1.0,
                    _ => documents.push((at, 1.0)),
                }
            }
        }
        let all = lengths.len() as f32;
        let average = lengths.iter().sum::<f32>() / all;
        for (term, documents) in counts {
            let rarity = ((all + 1.0) / (documents.len() as f32 + 0.5)).ln();
            let postings = self.postings.entry(term).or_default();
            for (at, count) in documents {
                let saturation = count + K1 * (1.0 - B + B * lengths[at] / average);
                postings.push((at, weight * rarity * count * (K1 + 1.0) / saturation));
            }
        }
    }

    /// The documents that `query` names, and then those that have any of its terms. Of equals, the
    /// earlier comes first.
    pub(super) fn best_first(&self, query: &str) -> impl Iterator<Item = usize> {
        let mut scores = vec![0_f32; self.documents];
        let terms: BTreeSet<_> = self.words.tokenize(query).into_iter().collect();
        for (at, weight) in terms.iter().filter_map(|term| self.postings.get(term)).flatten() {
            scores[*at] += weight;
        }
        self.choose_among_siblings(&parts(query), &mut scores);
        for at in self.names.get(&letters(query)).into_iter().flatten() {
            scores[*at] = f32::INFINITY;
        }
        // Positive floats are ordered as their bits are.
        let matches = scores.into_iter().enumerate().filter(|(_, score)| *score > 0.0);
        let mut heap: BinaryHeap<_> =
            matches.map(|(at, score)| (score.to_bits(), Reverse(at))).collect();
        std::iter::from_fn(move || heap.pop().map(|(_, Reverse(at))| at))
    }

    /// Puts a name whose stop words are all among `words` just ahead of its best sibling.
    fn choose_among_siblings(&self, words: &BTreeSet<String>, scores: &mut [f32]) {
        for group in &self.siblings {
            let best = group.iter().map(|it| scores[it.document]).fold(0.0, f32::max);
            for Sibling { document, stop_words } in group {
                if best > 0.0 && !stop_words.is_empty() && stop_words.is_subset(words) {
                    scores[*document] = best.next_up();
                }
            }
        }
    }
}

/// A name without the case and the marks, which a model may change or add.
fn letters(name: &str) -> String {
    name.chars().filter(|it| it.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The words of `text` in lower case, with those inside a name.
fn parts(text: &str) -> BTreeSet<String> {
    text.to_snake_case().split('_').filter(|part| !part.is_empty()).map(String::from).collect()
}

/// English stems without stop words, from text in which names are split into their words.
struct Words {
    stemmer: Stemmer,
    stop_words: HashSet<&'static str>,
}

impl Default for Words {
    fn default() -> Self {
        let stop_words = stop_words::get(stop_words::LANGUAGE::English).iter().copied().collect();
        Self { stemmer: Stemmer::create(Algorithm::English), stop_words }
    }
}

impl Words {
    fn tokenize(&self, text: &str) -> Vec<String> {
        let mut spaced = String::new();
        for word in text.split(['_', '.', ':', ' ', '\n']) {
            spaced.extend([word, " "]);
            // `GitHub` is found both by `github` and by `hub`.
            if word.chars().skip(1).any(char::is_uppercase) {
                let parts = word.to_snake_case();
                spaced.extend(
                    parts.split('_').filter(|_| parts.contains('_')).flat_map(|part| [part, " "]),
                );
            }
        }
        let plain = deunicode::deunicode(&spaced).to_lowercase();
        let words = plain.unicode_words().filter(|word| !self.stop_words.contains(word));
        words.map(|word| self.stemmer.stem(word).into_owned()).collect()
    }
}

pub(super) struct Document {
    /// The name, and then the aliases.
    names: Vec<String>,
    /// The names, title, toolset and description.
    purpose: String,
    /// The names, descriptions and choices of the arguments, at any depth.
    arguments: String,
}

pub(super) fn document(tool: &Item) -> Document {
    let descriptor = &tool.descriptor;
    let words = [&descriptor.title, &tool.toolset, &descriptor.description];
    let names: Vec<_> = [&descriptor.name].into_iter().chain(&tool.aliases).cloned().collect();
    let purpose: Vec<_> = names.iter().chain(words.into_iter().flatten()).cloned().collect();
    let schema = descriptor.enforced_schemas().map(|(input, _)| input).unwrap_or_default();
    let mut arguments = Vec::new();
    gather(&schema, &mut arguments);
    Document { names, purpose: purpose.join("\n"), arguments: arguments.join("\n") }
}

fn gather<'a>(schema: &'a Value, words: &mut Vec<&'a str>) {
    let list = |key| schema[key].as_array().into_iter().flatten();
    let members = |key| schema[key].as_object().into_iter().flatten();
    words.extend(schema["description"].as_str());
    words.extend(list("enum").chain(schema.get("const")).filter_map(Value::as_str));
    words.extend(members("properties").map(|(name, _)| name.as_str()));
    let named = ["properties", "$defs"].into_iter().flat_map(members).map(|(_, inner)| inner);
    let branches = ["anyOf", "oneOf", "allOf"].into_iter().flat_map(list);
    named.chain(branches).chain(schema.get("items")).for_each(|inner| gather(inner, words));
}

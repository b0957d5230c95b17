//! From the keywords that schemars writes to a [`Shape`].

use std::{collections::HashMap, ops::BitOr, ptr};

use mcp_runtime_core::wire::Object;
use serde_json::{Number, Value};

use super::{
    ANY, Branch, Choices, Length, Node, NodeId, NumberBound, Property, Shape, Shortcuts, Types,
    WeighedPattern,
};
use crate::{
    base::{Error, Result},
    schema::{
        Describe,
        conjunction::{Conjunction, References},
        format,
        notes::{self, Notes},
    },
};

/// The variants of several enums that are flattened into one struct multiply.
const MOST_BRANCHES: usize = 1 << 16;

impl Shape {
    pub(crate) fn compile(schema: &Value, definitions: &Object) -> Result<Self> {
        Self::compile_all(&[schema], definitions)
    }

    /// The shape of the values that fit every one of `schemas`.
    pub(in crate::schema) fn compile_all(schemas: &[&Value], definitions: &Object) -> Result<Self> {
        let mut compiler = ShapeCompiler { definitions, ids: HashMap::new(), queue: Vec::new() };
        compiler.id(Vec::new());
        let root = compiler.id(schemas.to_vec());
        let mut nodes = Vec::new();
        while let Some(schemas) = compiler.queue.get(nodes.len()).cloned() {
            nodes.push(compiler.node(&schemas)?);
        }
        for at in 0..nodes.len() {
            nodes[at].shortcuts = Shortcuts::of(&nodes[at], &nodes);
        }
        let has_trials = nodes.iter().any(|node| node.trials > 1);
        let null = schemas.iter().map(|schema| Notes::of(schema).null).max().unwrap_or_default();
        let steps_per_byte = steps_per_byte(&nodes, &nodes[root]);
        let mut shape = Self {
            nodes,
            root,
            null,
            may_drop_fields: false,
            has_trials,
            describe: None,
            steps_per_byte,
        };
        let may_drop_fields = shape.fields().any(|field| field.may_be_dropped);
        shape.may_drop_fields = may_drop_fields;
        Ok(shape)
    }

    /// Notes which type the shape is of, so that the defaults of its fields can be computed.
    pub(in crate::schema) fn of_type(mut self, describe: Option<Describe>) -> Self {
        self.describe = describe.filter(|_| self.fields().any(Property::has_computed_default));
        self
    }

    fn fields(&self) -> impl Iterator<Item = &Property> {
        self.nodes.iter().flat_map(|node| &node.branches).flat_map(|branch| &branch.properties)
    }
}

fn steps_per_byte(nodes: &[Node], root: &Node) -> Option<u64> {
    /// Enough for looking ahead at each level of a value that nests as deep as it may.
    const MOST_LOOKING_AHEAD: u64 = 64;
    const LOOKING_AHEAD_ONCE: u64 = 4;
    let looks_ahead = |node: &&Node| {
        node.taking(Types::CONTAINER).count() > 1
            || node.branches.iter().any(|branch| !branch.contains.is_empty())
    };
    // Nodes are numbered as they are found, so a type that contains itself points back.
    let points_back = |(id, node): (NodeId, &Node)| {
        let mut inner = node.branches.iter().flat_map(Branch::inner_nodes);
        inner.any(|inner| inner != ANY && inner <= id)
            || node.branches.iter().any(|branch| !branch.contains.is_empty())
    };
    let looking_ahead = match nodes.iter().filter(looks_ahead).count() as u64 {
        1.. if nodes.iter().enumerate().any(points_back) => MOST_LOOKING_AHEAD,
        unions => MOST_LOOKING_AHEAD.min(unions * LOOKING_AHEAD_ONCE),
    };
    // A lone string or number costs no more than decoding the message did.
    let mut most = if root.types.meets(Types::CONTAINER) { looking_ahead.max(2) } else { 0 };
    for node in nodes {
        let containers = node.taking(Types::CONTAINER).count();
        if containers > 1 && node.trials > 1 {
            return None;
        }
        for branch in &node.branches {
            let patterns = branch.patterns.iter().chain(branch.keyed.iter().map(|(keys, _)| keys));
            most = patterns.map(|pattern| pattern.steps_per_byte).fold(most, u64::max);
        }
    }
    Some(most)
}

/// What an alternative says of a value, in the terms of a [`Branch`].
impl Conjunction<'_> {
    fn length(&self, fewest: &str, most: &str) -> Length {
        let count = |count: &Value| usize::try_from(count.as_u64()?).ok();
        Length {
            fewest: self.all(fewest).filter_map(count).max().unwrap_or(0),
            most: self.all(most).filter_map(count).min().unwrap_or(usize::MAX),
        }
    }

    fn types(&self) -> Types {
        let listed = self
            .choices()
            .map(|all| all.into_iter().map(Types::of).fold(Types::NONE, Types::bitor));
        self.all("type").map(Types::named).chain(listed).fold(Types::ANY, |a, b| a & b)
    }

    /// Each alias of a choice, with the choice.
    fn choice_aliases(&self) -> Vec<(String, String)> {
        self.parts.iter().flat_map(|part| Notes::of(part).choice_aliases).collect()
    }

    /// The author's bounds come before those of the integer type, for the better message.
    fn bounds(&self) -> Vec<NumberBound> {
        let bound = |number: Number, is_upper, is_exclusive| NumberBound {
            integer: number.as_i128(),
            float: number.as_f64().unwrap_or(f64::NAN),
            number,
            is_upper,
            is_exclusive,
        };
        let mut bounds = Vec::new();
        for keyword in ["minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum"] {
            let is_upper = keyword.ends_with("aximum");
            let is_exclusive = keyword.starts_with('e');
            let numbers = self.all(keyword).filter_map(Value::as_number);
            bounds.extend(numbers.map(|number| bound(number.clone(), is_upper, is_exclusive)));
        }
        for [low, high] in self.all("format").filter_map(Value::as_str).map(integer_range) {
            for (number, is_upper) in [(low, false), (high, true)] {
                let Some(new) = number.map(|number| bound(number, is_upper, false)) else {
                    continue;
                };
                let is_tighter = |known: &NumberBound| {
                    let order = known.integer.zip(new.integer).map(|(known, new)| known.cmp(&new));
                    known.is_upper == is_upper
                        && order.is_some_and(
                            |order| if is_upper { order.is_le() } else { order.is_ge() },
                        )
                };
                if !bounds.iter().any(is_tighter) {
                    bounds.push(new);
                }
            }
        }
        bounds
    }

    /// Whether it says no more than that a value is one of some strings.
    fn is_plain_choice(&self) -> bool {
        self.types() == Types::STRING
            && self.choices().is_some()
            && ["pattern", "minLength", "maxLength"]
                .iter()
                .all(|key| self.all(key).next().is_none())
    }
}

struct ShapeCompiler<'a> {
    definitions: &'a Object,
    /// A node is known by the addresses of its schemas, which is what ends a recursive type.
    ids: HashMap<Vec<*const Value>, NodeId>,
    /// The schemas of each node.
    queue: Vec<Vec<&'a Value>>,
}

impl<'a> ShapeCompiler<'a> {
    /// The node for the values that fit every one of `schemas`. It is compiled later.
    fn id(&mut self, mut schemas: Vec<&'a Value>) -> NodeId {
        schemas.retain(|schema| !notes::is_true(schema));
        let mut addresses: Vec<_> = schemas.iter().copied().map(ptr::from_ref).collect();
        addresses.sort_unstable();
        addresses.dedup();
        *self.ids.entry(addresses).or_insert_with(|| {
            self.queue.push(schemas);
            self.queue.len() - 1
        })
    }

    fn node(&mut self, schemas: &[&'a Value]) -> Result<Node> {
        let whole =
            Conjunction::within(References::Definitions(self.definitions), schemas.to_vec());
        let mut alternatives = whole.alternatives(MOST_BRANCHES).ok_or_else(|| {
            Error::fault(format!(
                "its flattened enums have more than {MOST_BRANCHES} combinations of variants: give \
                 one of them a field of its own"
            ))
        })?;
        alternatives.retain(|schema| schema.types() != Types::NONE);
        let mut trials = Vec::new();
        let mut branches = Vec::new();
        // An enum with documented variants has an alternative for each, and one branch serves them all.
        for run in alternatives.chunk_by(|a, b| {
            a.untagged_variants == b.untagged_variants && a.is_plain_choice() && b.is_plain_choice()
        }) {
            let mut branch = self.branch(&run[0])?;
            if branch.choices.is_some() {
                let aliases: Vec<_> = run.iter().flat_map(Conjunction::choice_aliases).collect();
                let listed =
                    run.iter().filter_map(Conjunction::choices).flatten().cloned().collect();
                branch.choices = Some(Choices::new(listed, &aliases));
            }
            let variants = &run[0].untagged_variants;
            if branch.types != Types::NULL && !branch.is_fallback && !trials.contains(&variants) {
                trials.push(variants);
            }
            branch.trial = trials.iter().position(|known| *known == variants).unwrap_or(0);
            branches.push(branch);
        }
        let has_fallback = branches.iter().any(|branch| branch.is_fallback);
        for branch in &mut branches {
            let is_optional_variant = has_fallback && !branch.is_fallback;
            for field in &mut branch.properties {
                field.may_be_dropped =
                    is_optional_variant || field.needs.is_some() || field.may_be_in_unnoted_group();
            }
        }
        Ok(Node {
            types: branches.iter().map(|branch| branch.types).fold(Types::NONE, Types::bitor),
            trials: trials.len().max(1) as u64,
            is_untyped: matches!(&branches[..], [only] if only.types == Types::ANY),
            shortcuts: Shortcuts::default(),
            branches,
        })
    }

    fn branch(&mut self, schema: &Conjunction<'a>) -> Result<Branch> {
        let types = schema.types();
        let patterns: Vec<_> = schema.all("pattern").filter_map(Value::as_str).collect();
        let is_decimal = types.meets(Types::NUMBER) && patterns.contains(&format::DECIMAL_PATTERN);
        // A decimal is parsed, which says more than its pattern and costs less.
        let patterns =
            patterns.into_iter().filter(|text| !is_decimal || *text != format::DECIMAL_PATTERN);
        let prefix = (0..schema.prefix()).map(|index| self.id(schema.item(index).parts)).collect();
        let rest = self.id(schema.item(usize::MAX).parts);

        let keyed = schema.all("patternProperties").filter_map(Value::as_object).flatten();
        let keyed =
            keyed.map(|(keys, schema)| Ok((WeighedPattern::new(keys)?, self.id(vec![schema]))));
        let keyed = keyed.collect::<Result<Vec<_>>>()?;
        let others = schema.all("additionalProperties").chain(schema.all("unevaluatedProperties"));
        let others: Vec<_> = others.collect();
        let has_no_others = others.iter().any(|schema| **schema == false);
        let is_fallback = schema.is_fallback && types.is_within(Types::OBJECT);
        let (mut properties, required) = self.properties(schema);
        let first_field = link_in_declared_order(schema, &mut properties, &required);
        Ok(Branch {
            types,
            choices: schema.choices().map(|_| Choices::default()),
            trial: 0,
            bounds: schema.bounds(),
            multiples: schema.all("multipleOf").filter_map(Value::as_number).cloned().collect(),
            is_decimal,
            characters: schema.length("minLength", "maxLength"),
            patterns: patterns.map(WeighedPattern::new).collect::<Result<_, _>>()?,
            format: schema.all("format").find_map(Value::as_str).map(String::from),
            items: schema.length("minItems", "maxItems"),
            prefix,
            rest,
            is_unique: schema.all("uniqueItems").any(|is_unique| *is_unique == true),
            contains: schema.all("contains").map(|item| self.id(vec![item])).collect(),
            is_bytes: schema.parts.iter().any(|part| format::is_bytes(part)),
            entries: schema.length("minProperties", "maxProperties"),
            required,
            first_field,
            has_integer_keys: matches!(&keyed[..], [(keys, _)] if format::is_integer_key(keys.pattern.as_str())),
            keyed,
            lists_keys: has_no_others || is_fallback || schema.all("properties").next().is_some(),
            others: (!has_no_others && !others.is_empty()).then(|| self.id(others)),
            is_closed: schema.all("additionalProperties").any(|schema| *schema == false),
            is_fallback,
            has_groups: properties.iter().any(|field| field.needs.is_some()),
            properties,
        })
    }

    /// The fields, and the positions of those that are required.
    fn properties(&mut self, schema: &Conjunction<'a>) -> (Vec<Property>, Vec<usize>) {
        let required = schema.all("required").filter_map(Value::as_array).flatten();
        let required: Vec<_> = required.filter_map(Value::as_str).collect();
        let listed = schema.all("properties").filter_map(Value::as_object).flat_map(Object::keys);
        let mut names: Vec<_> = listed.map(String::as_str).chain(required.clone()).collect();
        names.sort_unstable();
        names.dedup();
        let position = |name: &str| names.binary_search(&name).ok();
        let property = |name: &&str| {
            let schemas: Vec<_> =
                schema.all("properties").filter_map(|all| all.get(name)).collect();
            let notes = schemas.first().map(|schema| Notes::of(schema)).unwrap_or_default();
            Property {
                name: (*name).to_owned(),
                written_key: format!("{}:", Value::from(*name)),
                next_field: usize::MAX,
                aliases: notes.aliases,
                default: schemas.iter().find_map(|it| Some(it.get("default")?.to_string().into())),
                default_kind: notes.default,
                is_noted: notes.position.is_some(),
                may_be_dropped: false,
                node: if schemas.is_empty() { ANY } else { self.id(schemas) },
                is_required: required.contains(name),
                null: notes.null,
                needs: notes
                    .needs
                    .map(|all| all.iter().filter_map(|name| position(name)).collect()),
            }
        };
        let properties = names.iter().map(property).collect();
        let mut positions = Vec::new();
        for at in required.iter().filter_map(|name| position(name)) {
            if !positions.contains(&at) {
                positions.push(at);
            }
        }
        (properties, positions)
    }
}

/// Points each field to the next, and gives the first.
fn link_in_declared_order(
    schema: &Conjunction<'_>,
    fields: &mut [Property],
    required: &[usize],
) -> usize {
    let mut order: Vec<_> = (0..fields.len()).collect();
    order.sort_by_cached_key(|at| {
        let schema = schema.all("properties").find_map(|all| all.get(&fields[*at].name));
        let place_in_required = required.iter().position(|it| it == at).unwrap_or(usize::MAX);
        (schema.and_then(|schema| Notes::of(schema).position), place_in_required)
    });
    order.into_iter().rfold(usize::MAX, |next, at| {
        fields[at].next_field = next;
        at
    })
}

/// The bounds of the Rust type that schemars gives this `format`, where a `Number` can hold them.
fn integer_range(format: &str) -> [Option<Number>; 2] {
    fn between<T: Into<Number>>(low: T, high: T) -> [Option<Number>; 2] {
        [Some(low.into()), Some(high.into())]
    }

    match format {
        "int8" => between(i8::MIN, i8::MAX),
        "int16" => between(i16::MIN, i16::MAX),
        "int32" => between(i32::MIN, i32::MAX),
        "int64" => between(i64::MIN, i64::MAX),
        "int" => between(isize::MIN, isize::MAX),
        "uint8" => between(0, u8::MAX),
        "uint16" => between(0, u16::MAX),
        "uint32" => between(0, u32::MAX),
        "uint64" => between(0, u64::MAX),
        "uint" => between(0, usize::MAX),
        "uint128" => [Some(0.into()), None],
        // A greater number would become infinity.
        "float" => [-3.402_823_5e38, 3.402_823_5e38].map(Number::from_f64),
        _ => [None, None],
    }
}

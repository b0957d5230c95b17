//! Large arguments. Each answer depends on what was read, and costs little beside reading it.

pub mod tagged {
    crate::data! {
        #[serde(tag = "op", rename_all = "snake_case")]
        pub enum Edit {
            Insert { line: u32, text: String },
            Delete { line: u32, count: u32 },
            Replace { line: u32, old: String, new: String },
            Move { from: u32, to: u32 },
        }
    }

    pub type Input = Vec<Edit>;

    pub fn input() -> Input {
        let edit = |line: u32| match line % 4 {
            0 => Edit::Insert { line, text: format!("let total = sum({line});") },
            1 => Edit::Delete { line, count: 2 },
            2 => Edit::Replace { line, old: "fn main()".into(), new: "async fn main()".into() },
            _ => Edit::Move { from: line, to: line + 7 },
        };
        (0..40).map(edit).collect()
    }

    pub fn answer(edits: Input) -> String {
        let line = |edit: &Edit| match edit {
            Edit::Insert { line, .. } | Edit::Delete { line, .. } | Edit::Replace { line, .. } => {
                *line
            }
            Edit::Move { to, .. } => *to,
        };
        edits.iter().map(line).sum::<u32>().to_string()
    }
}

macro_rules! text {
    ($($name:ident: $unit:literal;)*) => {$(
        pub mod $name {
            pub type Input = String;

            /// About 100 kB of UTF-8.
            pub fn input() -> Input {
                $unit.repeat(100_000 / $unit.len())
            }

            pub fn answer(text: Input) -> String {
                format!("{} {:?}", text.len(), text.chars().nth_back(1))
            }
        }
    )*};
}

text! {
    japanese: "今日は天気が良いので、駅の近くの公園まで歩いて行きました。桜は3分咲きでした。\n";
    source: "fn greet(name: &str) -> String {\n\tlet path = \"C:\\\\notes\";\n\tformat!(\"Hello, {name}!\\n\")\n}\n\n";
    emoji: "Shipped 🚀 the fix 🎉🎉 and the tests pass ✅, thanks 🙏 to all 👩‍💻.\n";
}

pub mod floats {
    pub type Input = Vec<f64>;

    /// An embedding.
    pub fn input() -> Input {
        (1..=1536).map(|at| f64::from((f64::from(at).sin() / 20.0) as f32)).collect()
    }

    /// rmcp may be off in the last digit of each.
    pub fn answer(vector: Input) -> String {
        format!("{:.9}", vector.iter().sum::<f64>())
    }
}

pub mod untagged {
    crate::data! {
        #[serde(untagged)]
        pub enum Cell {
            Number(i64),
            Flag(bool),
            Text(String),
            Formula { formula: String },
        }
    }

    pub type Input = Vec<Cell>;

    pub fn input() -> Input {
        let cell = |at: i64| match at % 4 {
            0 => Cell::Number(at * 37),
            1 => Cell::Flag(at % 3 == 0),
            2 => Cell::Text(format!("Row {at}")),
            _ => Cell::Formula { formula: format!("=SUM(A1:A{at})") },
        };
        (0..800).map(cell).collect()
    }

    pub fn answer(cells: Input) -> String {
        cells.iter().filter(|cell| matches!(cell, Cell::Formula { .. })).count().to_string()
    }
}

pub mod value {
    use serde_json::{Value, json};

    pub type Input = Value;

    pub fn input() -> Input {
        let row = |id: u32| json!({ "id": id, "name": format!("Row {id}"), "score": f64::from(id) / 4.0, "tags": ["a", "b"] });
        (0..100).map(row).collect()
    }

    pub fn answer(rows: Input) -> String {
        rows[99]["name"].to_string()
    }
}

pub mod flattened {
    crate::data! {
        pub struct Place {
            pub street: String,
            pub city: String,
            pub floor: Option<u8>,
        }

        pub struct Contact {
            pub name: String,
            pub age: u8,
            #[serde(flatten)]
            pub place: Place,
        }
    }

    pub type Input = Vec<Contact>;

    pub fn input() -> Input {
        let contact = |age: u8| Contact {
            name: format!("Contact {age}"),
            age,
            place: Place {
                street: format!("{age} Mill Lane"),
                city: "Leeds".into(),
                floor: Some(2),
            },
        };
        (0..100).map(contact).collect()
    }

    pub fn answer(contacts: Input) -> String {
        contacts.iter().map(|contact| contact.place.street.len()).sum::<usize>().to_string()
    }
}

pub mod maps {
    use std::collections::HashMap;

    pub type Input = HashMap<String, u32>;

    pub fn input() -> Input {
        (0..500).map(|at| (format!("warehouse-{at}"), at)).collect()
    }

    pub fn answer(counts: Input) -> String {
        counts.values().sum::<u32>().to_string()
    }
}

pub mod dated {
    use chrono::{DateTime, NaiveDate, Utc};
    use uuid::Uuid;

    crate::data! {
        pub struct Booking {
            pub id: Uuid,
            pub day: NaiveDate,
            pub made: DateTime<Utc>,
        }
    }

    pub type Input = Vec<Booking>;

    pub fn input() -> Input {
        let booking = |at: u32| {
            let made = DateTime::from_timestamp(1_800_000_000 + i64::from(at) * 90_001, 0).unwrap();
            let id = Uuid::from_u128(u128::MAX / (u128::from(at) + 7));
            Booking { id, day: made.date_naive(), made }
        };
        (0..100).map(booking).collect()
    }

    pub fn answer(bookings: Input) -> String {
        bookings.last().map(|last| format!("{} {}", last.id, last.day)).unwrap_or_default()
    }
}

pub mod strings {
    pub type Input = Vec<String>;

    pub fn input() -> Input {
        (0..1000).map(|at| format!("src/module_{}/file_{at}.rs", at / 10)).collect()
    }

    pub fn answer(paths: Input) -> String {
        paths.iter().map(String::len).sum::<usize>().to_string()
    }
}

pub mod filter {
    crate::data! {
        #[serde(tag = "kind", rename_all = "snake_case")]
        pub enum Filter {
            All { of: Vec<Filter> },
            Any { of: Vec<Filter> },
            Not { filter: Box<Filter> },
            Equals { field: String, value: String },
        }
    }

    pub type Input = Filter;

    pub fn input() -> Input {
        fn tree(depth: u32) -> Filter {
            let branches = || vec![tree(depth - 1); 3];
            match depth {
                0 => Filter::Equals { field: "status".into(), value: "open".into() },
                1 => Filter::Not { filter: Box::new(tree(0)) },
                _ if depth.is_multiple_of(2) => Filter::All { of: branches() },
                _ => Filter::Any { of: branches() },
            }
        }
        tree(4)
    }

    pub fn answer(filter: Input) -> String {
        fn leaves(filter: &Filter) -> usize {
            match filter {
                Filter::All { of } | Filter::Any { of } => of.iter().map(leaves).sum(),
                Filter::Not { filter } => leaves(filter),
                Filter::Equals { .. } => 1,
            }
        }
        leaves(&filter).to_string()
    }
}

//! Writes Markdown in which text from elsewhere stays text.

use crate::app::cli::output::on_one_line;

/// Markdown of one line, which has been escaped but for its bars.
#[derive(Clone, Default)]
pub(super) struct Inline(String);

impl Inline {
    pub(super) fn text(text: &str) -> Self {
        let line: Vec<_> = on_one_line(text).chars().collect();
        let digits = line.iter().take_while(|letter| letter.is_ascii_digit()).count();
        let mut escaped = String::new();
        for (at, &letter) in line.iter().enumerate() {
            let is_within_word = at > 0
                && line[at - 1].is_alphanumeric()
                && line.get(at + 1).is_some_and(|next| next.is_alphanumeric());
            let is_markup = match letter {
                '\\' | '`' | '*' | '[' | ']' | '<' | '>' | '&' | '~' | '#' | '$' => true,
                '_' => !is_within_word,
                // GitHub would make a link of a bare address, and show the backslashes in it.
                ':' if line[at + 1..].starts_with(&['/', '/']) => true,
                '.' if line[..at].ends_with(&['w'; 3]) => true,
                '-' | '+' | '=' | ':' => at == 0,
                '.' | ')' => at > 0 && at == digits,
                _ => false,
            };
            escaped.extend(is_markup.then_some('\\').into_iter().chain([letter]));
        }
        Self(escaped)
    }

    pub(super) fn code(text: &str) -> Self {
        let text = text.replace(['\n', '\r'], " ");
        let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest + 1);
        let pad = if longest > 0 { " " } else { "" };
        Self(if text.is_empty() { text } else { format!("{fence}{pad}{text}{pad}{fence}") })
    }

    /// Leaves out the parts that are empty.
    pub(super) fn join(parts: impl IntoIterator<Item = Self>, separator: &'static str) -> Self {
        let parts = parts.into_iter().map(|part| part.0).filter(|part| !part.is_empty());
        Self(parts.collect::<Vec<_>>().join(separator))
    }

    /// `label` and then this, unless this is empty.
    pub(super) fn labelled(self, label: &'static str) -> Self {
        if self.0.is_empty() { self } else { Self(format!("{label}: {}", self.0)) }
    }

    /// For a cell, which a bar would end even within code, and for lines that could form a table.
    fn without_bars(&self) -> String {
        self.0.replace('|', "\\|")
    }
}

fn is_item(line: &str) -> bool {
    let mark = line.split(' ').next().unwrap_or_default();
    let is_number = |digits: &str| digits.parse::<u8>().is_ok();
    ["-", "*", "+"].contains(&mark) || mark.strip_suffix(['.', ')']).is_some_and(is_number)
}

/// Blocks, with an empty line between them. An empty block is left out.
#[derive(Default)]
pub(super) struct Markdown(Vec<String>);

impl Markdown {
    pub(super) fn heading(&mut self, level: usize, title: &Inline) {
        self.0.push(format!("{} {}", "#".repeat(level), title.0));
    }

    pub(super) fn paragraphs(&mut self, text: &str) {
        let lines: Vec<_> = text.lines().map(str::trim).collect();
        for lines in lines.split(|line| line.is_empty()).filter(|lines| !lines.is_empty()) {
            let mut paragraph = Inline::text(lines[0]).without_bars();
            for line in &lines[1..] {
                // The items of a list keep their own lines, where other lines are run together.
                paragraph += if is_item(line) { "\\\n" } else { "\n" };
                paragraph += &Inline::text(line).without_bars();
            }
            self.0.push(paragraph);
        }
    }

    pub(super) fn list(&mut self, items: impl IntoIterator<Item = Inline>) {
        let items = items.into_iter().filter(|item| !item.0.is_empty());
        let lines: Vec<_> = items.map(|item| format!("- {}", item.0)).collect();
        self.0.extend((!lines.is_empty()).then(|| lines.join("\n")));
    }

    /// A column in which every cell is empty is left out.
    pub(super) fn table<const N: usize>(
        &mut self,
        header: [&'static str; N],
        rows: &[[Inline; N]],
    ) {
        let is_used = |column: &usize| rows.iter().any(|row| !row[*column].0.is_empty());
        let columns: Vec<_> = (0..N).filter(is_used).collect();
        let line = |cell: &dyn Fn(usize) -> String| {
            format!("| {} |", columns.iter().map(|at| cell(*at)).collect::<Vec<_>>().join(" | "))
        };
        let mut lines = vec![line(&|at| header[at].to_owned()), line(&|_| "---".to_owned())];
        lines.extend(rows.iter().map(|row| line(&|at| row[at].without_bars())));
        self.0.extend((!columns.is_empty()).then(|| lines.join("\n")));
    }

    pub(super) fn finish(self) -> String {
        self.0.join("\n\n")
    }
}

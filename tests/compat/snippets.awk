# Writes each Rust block of some Markdown pages as a module, in the way that rustdoc makes it a
# program. `cargo check` can then take them all at once.
BEGIN { print "#![allow(missing_docs, unnameable_test_items, unreachable_pub, unused)]" }

# The tutorial's blocks are one program, which its own test includes.
FILENAME ~ /tutorial\.md$/ { next }

/^```rust(,no_run)?$/ { is_open = 1; code = ""; start = FNR; next }

is_open && /^```$/ {
    is_open = 0
    if (code !~ /fn main\(/) {
        code = code ~ /\(\(\)\)\n$/ ? "fn main() -> Result<(), impl std::fmt::Debug> {\n" code "}" : "fn main() {\n" code "}"
    }
    print "// " FILENAME ":" start "\nmod snippet_" ++count " {\n" code "\n}"
}

is_open { sub(/^ *#( |$)/, ""); code = code $0 "\n" }

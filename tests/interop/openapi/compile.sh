# shellcheck shell=bash
# compile NAME FLAG...: builds NAME.rs of this folder as $SCRATCH/NAME, with warnings denied. Its
# documents are not in the repository, so no package can have it as a target.
compile() {
    local library
    library=$(cd "$REPO" && cargo build --quiet --workspace --bin bookshop --message-format json |
        grep -o '[^"]*/libmcp_runtime\(-[0-9a-f]*\)\?\.rlib')
    CARGO_PKG_NAME=documents CARGO_PKG_VERSION=1.0.0 rustc --edition 2024 -D warnings "${@:2}" \
        --extern mcp_runtime="$library" -L "$BIN/deps" --emit link,dep-info --out-dir "$SCRATCH" \
        "$INTEROP/openapi/$1.rs"
}

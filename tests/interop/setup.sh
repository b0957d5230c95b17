# shellcheck shell=bash
# What the interop scripts share. Source it from bash, and then ask for what you need:
#
#   need_node            Node 22 or later on PATH, and the pinned npm packages in $CACHE/npm
#   need_npm NAME FILE   the packages of that package.json, in $CACHE/NAME
#   need_python PATH     a venv with the packages of PATH.txt, in $CACHE under PATH's last name
#   need_proxy           valkey-server, valkey-cli and nginx on PATH
#   need_certificate     in $SCRATCH, receiver.pem and receiver.key for 127.0.0.1, from authority.pem
#   from_debian CMD PKG  CMD on PATH; as root, the package is installed if it is missing
#   need_isolation WHAT  exits, saying that WHAT is skipped, if `isolated` cannot work; in CI it fails
#   isolated CMD...      runs CMD with an empty environment, where only loopback can be reached;
#                        NAME=VALUE before CMD sets a variable
#   build NAME...        example servers, in $BIN
#   free_port            prints a loopback port that is free
#   start NAME CMD...    runs CMD in the background, logging to $SCRATCH/NAME.log; sets $STARTED
#   await_port PORT      waits until the process that was started last listens
#   stop PID [SIGNAL]    ends a process that `start` started, and waits for it
#   fail MESSAGE         exits with status 1
#
# On exit the processes end and $SCRATCH is removed. After a failure their logs are shown first.

set -euo pipefail

INTEROP=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
REPO=$(cd "$INTEROP/../.." && pwd)
TARGET=${CARGO_TARGET_DIR:-$REPO/target}
CACHE=$TARGET/interop
BIN=$TARGET/debug
SCRATCH=$(mktemp -d)
RUNNING=()
mkdir -p "$CACHE"
export BIN REPO SCRATCH PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1
# The checks are assertions, which this would turn off.
unset PYTHONOPTIMIZE

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

finish() {
    local status=$? pid log
    for pid in ${RUNNING[@]+"${RUNNING[@]}"}; do stop "$pid"; done
    if ((status != 0)); then
        for log in "$SCRATCH"/*.log; do
            if [[ -s $log ]]; then
                echo "--- the end of ${log##*/}"
                tail -n 30 "$log"
            fi
        done >&2
    fi
    rm -rf "$SCRATCH"
    exit "$status"
}
trap finish EXIT
trap 'exit 130' INT TERM

# cached NAME PINS CMD...: runs CMD to fill $CACHE/NAME, unless that was done for these very pins.
cached() {
    local folder=$CACHE/$1 pins=$2
    shift 2
    [[ -f $folder.pins && $(<"$folder.pins") == "$pins" && -d $folder ]] && return
    echo "installing ${folder#"$REPO"/}"
    rm -rf "$folder" "$folder.pins"
    "$@"
    echo "$pins" >"$folder.pins"
}

# from_conda_forge NAME PACKAGE...
from_conda_forge() {
    local name=$1
    shift
    command -v micromamba >/dev/null || fail "micromamba is needed to install $*"
    cached "$name" "$*" micromamba create --quiet --yes --prefix "$CACHE/$name" -c conda-forge "$@"
    export PATH=$CACHE/$name/bin:$PATH
}

install_npm() {
    mkdir "$CACHE/$1"
    cp "$2" "$CACHE/$1/package.json"
    (cd "$CACHE/$1" && npm install --silent --no-audit --no-fund --ignore-scripts)
}

need_npm() {
    cached "$1" "$(<"$INTEROP/$2")" install_npm "$1" "$INTEROP/$2"
}

need_node() {
    node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)' 2>/dev/null ||
        from_conda_forge node nodejs=22
    need_npm npm package.json
}

install_venv() {
    python3 -m venv "$CACHE/$1"
    "$CACHE/$1/bin/pip" install --quiet --disable-pip-version-check -r "$2"
}

need_python() {
    cached "${1##*/}" "$(<"$INTEROP/$1.txt")" install_venv "${1##*/}" "$INTEROP/$1.txt"
}

# from_debian PROGRAM PACKAGE
from_debian() {
    command -v "$1" >/dev/null && return
    ((EUID == 0)) && command -v apt-get >/dev/null || fail "$1 is needed: install the package $2"
    echo "installing $2"
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$2" >/dev/null
}

need_proxy() {
    from_conda_forge proxy valkey-server=9.1 nginx=1.31
}

certify() {
    openssl req -x509 -days 1 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc \
        -keyout "$1.key" -out "$1.pem" -subj "/CN=$1" "${@:2}" 2>>openssl.log
}

need_certificate() {
    from_debian openssl openssl
    (
        cd "$SCRATCH"
        certify authority
        certify receiver -CA authority.pem -CAkey authority.key \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE
    )
}

# The PID namespace ends whatever a client leaves running.
NAMESPACES=(unshare --net --pid --fork --kill-child --mount-proc)
((EUID == 0)) || NAMESPACES+=(--map-root-user)

need_isolation() {
    local reason
    if ! reason=$("${NAMESPACES[@]}" true 2>&1); then
        [[ -z ${CI:-} ]] || fail "no network namespace can be made for $1: $reason"
        echo "SKIPPED: $1, for which no network namespace can be made: $reason"
        exit 0
    fi
    PATH=$PATH:/usr/sbin
    from_debian ip iproute2
}

isolated() {
    "${NAMESPACES[@]}" sh -c 'ip link set lo up && exec env -i "$@"' sh \
        PATH="$(dirname "$(command -v node)"):/usr/bin:/bin" HOME="$SCRATCH" TMPDIR="$SCRATCH" \
        BIN="$BIN" SCRATCH="$SCRATCH" "$@"
}

# The whole workspace and a test are selected, so that this shares the build of `cargo test --workspace`.
build() {
    (cd "$REPO" && cargo build --quiet --workspace --test tutorial "${@/#/--bin=}")
}

free_port() {
    python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

start() {
    local name=$1
    shift
    "$@" </dev/null >>"$SCRATCH/$name.log" 2>&1 &
    STARTED=$!
    RUNNING+=("$STARTED")
}

await_port() {
    local deadline=$((SECONDS + 60))
    until (: <>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; do
        kill -0 "$STARTED" 2>/dev/null || fail "the process that was to listen on port $1 has ended"
        ((SECONDS < deadline)) || fail "nothing listens on port $1 after a minute"
        sleep 0.05
    done
}

stop() {
    local pid others=()
    kill -s "${2:-TERM}" "$1" 2>/dev/null || true
    wait "$1" 2>/dev/null || true
    for pid in "${RUNNING[@]}"; do [[ $pid == "$1" ]] || others+=("$pid"); done
    RUNNING=(${others[@]+"${others[@]}"})
}

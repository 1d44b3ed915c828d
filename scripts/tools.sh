# Shared by the scripts, which source it from the repository's root.
# Downloads go to .tools/ and need no root.
# shellcheck shell=bash

tools=$PWD/.tools

have() {
    command -v "$1" >/dev/null
}

fail() {
    echo "$0: $*" >&2
    exit 1
}

# conda_forge DIR PACKAGE...: installs packages from conda-forge into DIR.
conda_forge() {
    local dir=$1 manager
    shift
    for manager in micromamba mamba conda; do
        if have "$manager"; then
            "$manager" create --yes --quiet --prefix "$dir" \
                --override-channels --channel conda-forge "$@" >&2
            return
        fi
    done
    return 1
}

# debian DIR PACKAGE...: unpacks Debian's packages into DIR. Installing them could start a service.
debian() {
    local dir=$1 package
    shift
    local apt=(apt-get -qq -o Debug::NoLocking=1 -o APT::Sandbox::User="$(id -un)"
        -o Dir::State::Lists="$dir/apt/lists" -o Dir::Cache="$dir/apt")
    have apt-get &&
        mkdir -p "$dir/bin" "$dir/apt/lists/partial" "$dir/apt/archives/partial" &&
        "${apt[@]}" update >&2 &&
        "${apt[@]}" install --download-only --reinstall --no-install-recommends "$@" >&2 ||
        return
    for package in "$dir"/apt/archives/*.deb; do
        dpkg-deb --extract "$package" "$dir" || return
    done
    rm -r "$dir/apt"
}

debian_server() {
    local dir=$1
    debian "$dir" redis-server redis-tools || return
    cat >"$dir/bin/redis-server" <<'WRAPPER'
#!/bin/sh
usr=$(dirname "$0")/../usr
LD_LIBRARY_PATH=$(printf %s: "$usr"/lib/*-linux-*)$usr/lib exec "$usr/bin/redis-server" "$@"
WRAPPER
    chmod +x "$dir/bin/redis-server"
}

homebrew_server() {
    have brew && brew install redis >&2
}

# Makes sure that the test kit finds a server.
need_server() {
    local dir=$tools/redis
    PATH=$PATH:$dir/bin
    if [[ -n ${LEASEHOLD_TEST_SERVER:-} ]] || have redis-server || have valkey-server; then
        return
    fi
    echo "No redis-server or valkey-server on PATH: fetching one." >&2
    debian_server "$dir" || { rm -rf "$dir" && conda_forge "$dir" redis-server; } || homebrew_server ||
        fail "found no server through apt, conda-forge or Homebrew: put redis-server or valkey-server on PATH"
}

find_libfaketime() {
    for libfaketime in {,"$tools/faketime"}{/usr/lib/*,/usr/lib64,/usr/lib,/lib}/faketime/libfaketimeMT.so.1; do
        [[ -f $libfaketime ]] && return
    done
    return 1
}

# Sets $libfaketime to the library that gives a process a wall clock of its own.
need_libfaketime() {
    local dir=$tools/faketime
    find_libfaketime && return
    echo "No libfaketime: fetching it." >&2
    debian "$dir" libfaketime || { rm -rf "$dir" && conda_forge "$dir" libfaketime; } || true
    find_libfaketime || fail "found no libfaketime through apt or conda-forge: install it"
}

# simulation OPT_LEVEL DURATION SEED: only the library and Lua are compiled anew for it, since a
# profile of its own would compile every dependency a second time.
simulation() {
    local package settings=()
    for package in mlua-sys=2 mlua=2 "leasehold=$1"; do
        local profile=profile.dev.package.${package%=*}
        settings+=(--config "$profile.opt-level=${package#*=}"
            --config "$profile.debug=false" --config "$profile.debug-assertions=false")
    done
    LEASEHOLD_SIMULATE=$2 LEASEHOLD_SEED=$3 cargo test --quiet --package leasehold --lib \
        --all-features --locked "${settings[@]}" -- --nocapture simulation::seeds_keep_the_promises
}

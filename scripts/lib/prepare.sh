# shellcheck shell=bash
# Sourced from the top of the checkout: checks what the build needs, starts the servers and exports their addresses.

missing=()
command -v cargo >/dev/null || missing+=("Rust (https://rustup.rs)")
for program in cc c++ make pkg-config; do
    command -v "$program" >/dev/null || missing+=("$program")
done
if command -v pkg-config >/dev/null; then
    for library in openssl libcurl zlib; do
        pkg-config --exists "$library" || missing+=("the headers of $library")
    done
fi
if ((${#missing[@]} > 0)); then
    printf 'the build needs %s\n' "${missing[@]}" >&2
    echo "On Debian or Ubuntu: apt-get install build-essential pkg-config libssl-dev libcurl4-openssl-dev zlib1g-dev" >&2
    exit 1
fi

# Some tests pass a worker's limit on connections, two of them at once.
(($(ulimit -Sn) >= 4096)) || ulimit -Sn 4096

scripts/services up
eval "$(scripts/services env)"

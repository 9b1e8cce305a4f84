# Shared by ./dev and the scripts beside this file.
# shellcheck shell=bash

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
export GPURUN_CACHE=${GPURUN_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/gpurun-dev}
mkdir -p "$GPURUN_CACHE"

say() {
    printf '==> %s\n' "$*" >&2
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# cached FOLDER RECIPE [ARG...] runs `RECIPE FOLDER ARG...`, unless the same recipe with the same
# arguments has already filled the folder.
cached() (
    local folder=$1 recipe=$2 stamp
    shift 2
    stamp=$({ declare -f "$recipe" && echo "$folder" "$@"; } | sha256sum)
    mkdir -p "$(dirname "$folder")"
    exec {lock}>"$folder.lock"
    flock "$lock"
    if [[ ! -f $folder/.stamp || $(<"$folder/.stamp") != "$stamp" ]]; then
        rm -rf "$folder"
        "$recipe" "$folder" "$@"
        echo "$stamp" >"$folder/.stamp"
    fi
)

# quietly COMMAND... shows the command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        tail -n 60 <<<"$output" >&2
        return 1
    }
}

not_installed() {
    local package
    for package; do
        dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null |
            grep -qx installed || echo "$package"
    done
}

apt_update() {
    quietly as_root apt-get update
}

apt_install() {
    quietly as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install --yes --no-install-recommends -o DPkg::Lock::Timeout=300 "$@"
}

# Sets `scratch` to a new folder that ends with the script. Every user of a test host may read it.
make_scratch() {
    umask 022
    scratch=$(mktemp -d /var/tmp/gpurun-dev.XXXXXX)
    trap 'rm -rf "$scratch"' EXIT
    chmod 755 "$scratch"
}

# cluster_python [NAME=VALUE...] -- ARG... runs Python with the right to make namespaces, if we can.
cluster_python() {
    local command=(env "GPURUN_CACHE=$GPURUN_CACHE" "CI=${CI:-}" "PYTHONPATH=$PWD/tests"
        PYTHONDONTWRITEBYTECODE=1) name
    # sudo would drop them.
    for name in "${!GPURUN_FAULT_@}"; do
        command+=("$name=${!name}")
    done
    while [[ $1 != -- ]]; do
        command+=("$1")
        shift
    done
    shift
    # Debian's own interpreter sees the python3-* packages, whatever PATH holds.
    command+=(/usr/bin/python3 "$@")
    if ((EUID != 0)) && sudo true; then sudo "${command[@]}"; else "${command[@]}"; fi
}

# shellcheck shell=bash
# What every script needs: strict mode, the checkout as working directory, a scratch directory and Debian packages.
set -euo pipefail
umask 022
script=$(realpath "$0")
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
PATH=/usr/lib/ccache:$PATH:/usr/sbin

work=$(mktemp -d -t helios_mv.XXXXXX)
trap 'rm -rf "$work"' EXIT

heading() { printf '\n== %s\n' "$*"; }

die() {
    printf '%s: %s\n' "$0" "$*" >&2
    exit 2
}

# Prints the comment at the top of the running script.
usage() { sed -n '/^# shellcheck/q; 2,$s/^# \?//p' "$script"; }

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs those of the named packages that are missing. With none missing it needs no privileges.
install_packages() {
    local package missing=() status=0 no_cluster=/etc/postgresql-common/createcluster.d/helios_mv.conf
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    heading "Installing ${missing[*]}"
    as_root apt-get update -qq
    # Debian's server package would otherwise create and start a cluster of its own.
    as_root mkdir -p "${no_cluster%/*}"
    echo 'create_main_cluster = false' | as_root tee "$no_cluster" >/dev/null
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" || status=$?
    as_root rm "$no_cluster"
    return "$status"
}

# Installs the compiler and Debian's PostgreSQL, and sets debian_major and debian_pg_config.
install_build_packages() {
    install_packages g++ make libfmt-dev libicu-dev postgresql-common
    debian_major=$(/usr/share/postgresql-common/supported-versions | tail -n 1)
    # shellcheck disable=SC2034 # read by the callers
    debian_pg_config=/usr/lib/postgresql/$debian_major/bin/pg_config
    install_packages "postgresql-$debian_major" "postgresql-server-dev-$debian_major"
}

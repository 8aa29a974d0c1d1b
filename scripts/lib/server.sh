# shellcheck shell=bash
# A private PostgreSQL installation with helios_mv in it, and a throw-away server on a private socket.
# Everything lives in the scratch directory, and goes away with it.
# shellcheck source=scripts/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# The caller's libpq variables could point at a real cluster.
for variable in $(compgen -e | grep '^PG[A-Z]'); do unset "$variable"; done
export PGDATA=$work/data PGHOST=$work PGPORT=5432 PGUSER=postgres PGDATABASE=postgres

# PostgreSQL refuses to run as root.
as_server_owner=(env -C "$work")
if ((EUID == 0)); then as_server_owner+=(setpriv --reuid=postgres --regid=postgres --clear-groups); fi

give_to_server_owner() {
    if ((EUID == 0)); then chown postgres: "$@"; fi
}

# Copies the installation that PG_CONFIG names, by default Debian's. PostgreSQL finds its files relative to its
# binaries, so a copy that keeps the layout is independent of the original. Sets pg_config and make_options.
copy_installation() {
    local original=${PG_CONFIG:-$debian_pg_config} root=$work/installation directories directory
    directories=$("$original" --bindir --pkglibdir --sharedir) || die "cannot run $original; check PG_CONFIG"
    while read -r directory; do
        mkdir -p "$root$directory"
        cp -RL "$directory/." "$root$directory"
    done <<<"$directories"

    pg_config=$root$("$original" --bindir)/pg_config
    [[ $("$pg_config" --pkglibdir) == "$root"/* ]] ||
        die "the installation of $original does not work from a copy; for conda-forge's, use scripts/test --conda MAJOR"
    make_options=("PG_CONFIG=$original" "DESTDIR=$root")
}

# conda-forge's binaries have their prefix written into them, so this installs afresh instead of copying.
# Sets pg_config and make_options.
create_conda_installation() {
    local root=$work/installation version
    micromamba create --quiet --yes --prefix "$root" --override-channels -c conda-forge "postgresql=$1"
    pg_config=$root/bin/pg_config
    version=$("$pg_config" --version)

    # It was built against an older C library, with a newer compiler whose name and flags g++ 12 does not share.
    echo '#include <locale.h>' >"$root/include/server/xlocale.h"
    make_options=("PG_CONFIG=$pg_config" "BUILD=build/conda-${version##* }" CXX=g++ CXXFLAGS= CPPFLAGS=)
}

sanitizers=("-fsanitize=address,undefined" -fno-sanitize-recover=all)

# Builds the extension with the sanitizers. The server was not, so it has to be started with their library loaded.
use_sanitizers() {
    local postgres
    postgres=$("$pg_config" --bindir)/postgres
    mv "$postgres" "$postgres.plain"
    # That library deadlocks if it starts up inside the locale calls that one of Debian's libraries makes as it loads.
    g++ -x c++ -shared -fsanitize=address -Wl,-z,initfirst -o "$work/start_sanitizer.so" - <<<'int unused;'
    cat >"$postgres" <<WRAPPER
#!/bin/bash
export LD_PRELOAD=$(g++ -print-file-name=libasan.so):$work/start_sanitizer.so
export UBSAN_OPTIONS=print_stacktrace=1:abort_on_error=1
export ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0:abort_on_error=1
exec -a "$postgres" "$postgres.plain" "\$@"
WRAPPER
    chmod +x "$postgres"
    make_options+=("BUILD=build/sanitized-$("$pg_config" --version | cksum | cut -d ' ' -f 1)" "CXX=g++ ${sanitizers[*]}")
    make_options+=(CPPFLAGS=-O0) # which comes last, and saves most of the time
}

install_extension() {
    heading "Building helios_mv for $("$pg_config" --version)"
    make --silent --jobs="$(nproc)" "${make_options[@]}" install
    PATH=$("$pg_config" --bindir):$PATH
}

# Prints the value for shared_preload_libraries: helios_mv, and those of the named libraries that are installed.
preloaded_libraries() {
    local library list=helios_mv
    for library; do
        if [[ -e $("$pg_config" --pkglibdir)/$library.so ]]; then list+=,$library; fi
    done
    echo "$list"
}

# Starts the server, with the settings on standard input.
start_server() {
    give_to_server_owner "$work"
    "${as_server_owner[@]}" initdb --no-sync --auth=trust --username="$PGUSER" --encoding=UTF8 --locale=C.UTF-8 \
        >/dev/null </dev/null
    cat >>"$PGDATA/postgresql.conf" <<CONF
listen_addresses = ''
unix_socket_directories = '$PGHOST'
max_worker_processes = 16
timezone = 'UTC'
fsync = off
$(cat)
CONF
    trap 'stop_server; rm -rf "$work"' EXIT
    "${as_server_owner[@]}" pg_ctl start --silent --log="$work/server.log" || {
        cat "$work/server.log" >&2
        die "the server did not start"
    }
}

stop_server() {
    if [[ -e $PGDATA/postmaster.pid ]]; then "${as_server_owner[@]}" pg_ctl stop --silent --mode=immediate || true; fi
}

run_sql() { psql --no-psqlrc --quiet --set=ON_ERROR_STOP=1 "$@"; }

# shellcheck shell=bash
# The test suites: where their tests are, how to run them, and the count of results.
# shellcheck source=scripts/lib/server.sh
source "$(dirname "${BASH_SOURCE[0]}")/server.sh"

suites=(unit fuzz regress pgtap isolation tap differential docs)
declare -A suite_files=(
    [unit]='test/unit/*_test.cpp'
    [fuzz]='test/fuzz/*_fuzz.cpp'
    [regress]='sql/*.sql'
    [pgtap]='test/pgtap/*.sql'
    [isolation]='test/isolation/specs/*.spec'
    [tap]='test/tap/*.pl'
    [differential]='test/differential/run.py'
    [docs]='test/docs/run.py'
)
export WERROR=-Werror
passed=0
failed=0
results=build/test-results

# Prints every test as SUITE/NAME.
list_tests() {
    local suite file
    for suite in "${suites[@]}"; do
        for file in $(compgen -G "${suite_files[$suite]}" | LC_ALL=C sort); do
            echo "$suite/$(basename "${file%.*}")"
        done
    done
}

# Prints how many tests passed and failed in a log of TAP, of pg_regress 15 or of GoogleTest.
count_result_lines() {
    awk '/^ok / || /\.pl \.+ skipped: / || /^test .* \.\.\. ok / || /^\[       OK \]/ { passed++ }
         /^not ok / && !/# TODO/ || /^test .* \.\.\. FAILED/ || /^\[  FAILED  \].* ms\)$/ { failed++ }
         END { print passed + 0, failed + 0 }' "$1"
}

# The same, for a log that ends with its own totals.
count_closing_line() {
    awk '/^[0-9]+ passed, [0-9]+ failed/ { passed = $1; failed = $3 } END { print passed + 0, failed + 0 }' "$1"
}

# record LABEL COUNTER COMMAND...: runs a test program and adds its results to the totals. One that fails without
# saying which test did, or that reports no test, counts as one failure.
record() {
    local label=$1 log=$results/${1//\//-}.log started=$SECONDS status=0 ok not_ok
    timeout --foreground "${TEST_TIMEOUT:-600}" "${@:3}" >"$log" 2>&1 </dev/null || status=$?
    read -r ok not_ok < <("$2" "$log")
    if ((not_ok == 0 && (status != 0 || ok == 0))); then not_ok=1; fi
    passed=$((passed + ok))
    failed=$((failed + not_ok))
    printf '%-40s %5d ok %5d not ok %5d s\n' "$label" "$ok" "$not_ok" $((SECONDS - started))
    grep -ihE '(# skip|skipped:) ' "$log" | sed 's/^/    /' || true
    if ((not_ok)); then
        { grep -v '^ok ' "$log" || true; } | tail -n 60 | sed 's/^/    /'
        echo "    (exit status $status; the whole log is $log)"
    fi
}

show_differences() {
    if [[ -s $1/regression.diffs ]]; then head -n 200 "$1/regression.diffs"; fi
}

pgxs_directory() { realpath "$(dirname "$("$1" --pgxs)")/.."; }

run_unit() {
    local name
    for name; do
        make --silent --jobs="$(nproc)" "${make_options[@]}" "build/unit/$name"
        record "unit/$name" count_result_lines "build/unit/$name"
    done
}

# test/fuzz/X_fuzz.cpp drives src/*/X.cpp, and stands in for those of the server's functions that this reaches.
run_fuzz() {
    local name source flags=(-std=c++20 -g -fno-strict-aliasing -fwrapv "${sanitizers[@]}")
    for name; do
        for source in "test/fuzz/$name.cpp" src/*/"${name%_fuzz}.cpp"; do
            g++ "${flags[@]}" -Iinclude -isystem "$("$debian_pg_config" --includedir-server)" -DFMT_HEADER_ONLY \
                -c -o "$work/$(basename "$source").o" "$source"
        done
        g++ "${flags[@]}" -no-pie -Wl,--unresolved-symbols=ignore-in-object-files -o "$work/$name" \
            "$work/$name.cpp.o" "$work/${name%_fuzz}.cpp.o"
        record "fuzz/$name" count_result_lines "$work/$name"
    done
}

run_regress() {
    record regress count_result_lines \
        make --silent "${make_options[@]}" installcheck "REGRESS=$*" "EXTRA_REGRESS_OPTS=--outputdir=$results/regress"
    show_differences "$results/regress"
}

# Each file gets a database of its own, with both extensions in it.
run_pgtap() {
    local name
    # pgTAP is plain SQL, so Debian's files serve any server.
    cp "$("$debian_pg_config" --sharedir)"/extension/pgtap* "$("$pg_config" --sharedir)/extension/"
    for name; do
        createdb pgtap
        if run_sql --dbname=pgtap --command='CREATE EXTENSION pgtap' --command='CREATE EXTENSION helios_mv'; then
            record "pgtap/$name" count_result_lines pg_prove --verbose --dbname=pgtap "test/pgtap/$name.sql"
        else
            failed=$((failed + 1))
        fi
        dropdb --force pgtap
    done
}

run_isolation() {
    record isolation count_result_lines "$(pgxs_directory "$pg_config")/test/isolation/pg_isolation_regress" \
        --bindir="$("$pg_config" --bindir)" --inputdir=test/isolation --outputdir="$results/isolation" \
        --load-extension=helios_mv "$@"
    show_differences "$results/isolation"
}

# These start servers of their own, so they run as the server's owner, from a copy that this user can read.
# conda-forge ships no PostgreSQL::Test modules; Debian's drive both servers.
run_tap() {
    local name directory=$work/tap
    cp -R test/tap "$directory"
    chmod -R a+rX "$directory"
    give_to_server_owner "$directory"
    for name; do
        record "tap/$name" count_result_lines "${as_server_owner[@]}" env -C "$directory" \
            TESTDIR="$directory" PG_TEST_PORT_DIR="$directory/ports" TEMP_CONFIG="$work/test.conf" \
            OLD_INSTALLATION="${old_installation:-}" \
            PG_REGRESS="$(pgxs_directory "$pg_config")/test/regress/pg_regress" \
            /usr/bin/prove --verbose -I "$(pgxs_directory "$debian_pg_config")/test/perl" -I . "$name.pl"
    done
    if [[ -d $directory/tmp_check/log ]]; then cp -R "$directory/tmp_check/log" "$results/tap"; fi
}

run_differential() {
    createdb differential
    record differential count_closing_line env PGDATABASE=differential /usr/bin/python3 test/differential/run.py
}

run_docs() { record docs count_result_lines test/docs/run.py; }

# A crash in a background worker may fail no test.
check_server_log() {
    cp "$work/server.log" "$results/"
    if grep -E -A 2 'terminated by signal|PANIC:|^TRAP:' "$results/server.log"; then
        echo "The server crashed; its log is $results/server.log"
        failed=$((failed + 1))
    fi
}

# The bats adapter. bash reads it, as BASH_ENV, in the process that runs one test.
# shellcheck shell=bash

# Prints the functions that wrap bats's own. They are evaluated within bats-exec-test, since bats
# would take any other file's lines for the place where a test failed.
# They say `builtin`, because a test may have mocked any command with a function.
testfence_adapter() {
    builtin printf 'testfence_'
    builtin declare -f bats_exit_trap
    # shellcheck disable=SC2016
    builtin printf '%s\n' '
bats_exit_trap() {
    local testfence_failure= testfence_verb=${BATS_TEST_SKIPPED:+skip}
    { builtin read -r _ && IFS= builtin read -rd "" testfence_failure; } \
        2>/dev/null <>"/dev/null/testfence/${testfence_verb:-end}" || :
    if [[ -n $testfence_failure ]]; then
        builtin printf %s "$testfence_failure" >>"${BATS_OUT:-/dev/null}" || :
        BATS_TEST_COMPLETED= BATS_TEST_SKIPPED=
        # A later try that happened not to leak would pass the test.
        bats_should_retry_test() { return 1; }
    fi
    testfence_bats_exit_trap "$@"
}'
}

testfence_say() {
    { :; } 2>/dev/null <>"/dev/null/testfence/$1" || :
}

# Fails if the adapter must step aside.
testfence_begin() {
    if ! builtin declare -F bats_exit_trap >/dev/null || [[ -z ${BATS_TEST_NAME-} ]]; then
        testfence_say "error/bats: the adapter does not know this version"
        return 1
    fi
    local name=${BATS_TEST_DESCRIPTION:-$BATS_TEST_NAME} body start='bats_test_begin "'
    # Older versions set the description only once the test runs, from the first line of its function.
    if builtin declare -F bats_test_begin >/dev/null; then
        body=$(builtin declare -f "$BATS_TEST_NAME") || :
        if [[ $body == *"$start"* ]]; then
            name=${body#*"$start"}
            name=${name%%$'\n'*}
            name=${name%\"*}
        fi
    fi
    local file=${BATS_TEST_FILENAME-}
    testfence_say "begin/${file#"${BATS_CWD:-$PWD}"/} > $name"
}

if [[ -n ${TESTFENCE_BASH_ENV+set} ]]; then
    BASH_ENV=$TESTFENCE_BASH_ENV
    unset TESTFENCE_BASH_ENV
    # shellcheck source=/dev/null
    if [[ -f $BASH_ENV ]]; then source "$BASH_ENV"; fi
else
    unset BASH_ENV
fi

# bats has defined its functions by the time that it calls this one, which then takes over the trap.
trap 'if [[ $BASH_COMMAND == bats_perform_test* ]]; then
    trap - DEBUG
    if testfence_begin; then eval "$(testfence_adapter)"; fi
    unset -f testfence_adapter testfence_begin testfence_say
fi' DEBUG

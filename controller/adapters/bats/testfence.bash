# The bats adapter. bash reads it, as BASH_ENV, in the process that runs one test.
# shellcheck shell=bash

# Prints the functions that wrap bats's own. They are evaluated within bats-exec-test, since bats
# would take any other file's lines for the place where a test failed.
testfence_adapter() {
    declare -F bats_exit_trap >/dev/null || return 0
    printf 'testfence_'
    declare -f bats_exit_trap
    cat <<'END'
bats_exit_trap() {
    local testfence_failure= testfence_verb=${BATS_TEST_SKIPPED:+skip}
    { read -r _ && IFS= read -rd '' testfence_failure; } 2>/dev/null <>"/dev/null/testfence/${testfence_verb:-end}" || :
    if [[ -n $testfence_failure ]]; then
        printf '%s' "$testfence_failure" >>"$BATS_OUT"
        BATS_TEST_COMPLETED= BATS_TEST_SKIPPED=
    fi
    testfence_bats_exit_trap "$@"
}
END
}

testfence_begin() {
    # Older versions have only the test's function yet. It spells a space as _, and most other bytes as -XX.
    local name=${BATS_TEST_NAME#test_}
    name=${name//_/ }
    printf -v name %b "${name//-/\\x}"
    name=${BATS_TEST_DESCRIPTION:-$name}
    { :; } 2>/dev/null <>"/dev/null/testfence/begin/${BATS_TEST_FILENAME#"${BATS_CWD:-$PWD}"/} > $name" || :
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
    eval "$(testfence_adapter)"
    testfence_begin
fi' DEBUG

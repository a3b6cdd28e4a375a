name: testfence
description: Stops a test suite from touching the runner's home, servers and tools
branding:
  icon: shield
  color: green

inputs:
  run:
    description: Lines of bash to run under guard. Without them, the action only installs testfence.
    required: false
    default: ""
  options:
    description: Options for testfence, quoted as in a shell, such as --strict --junit leaks.xml
    required: false
    default: ""
  auto:
    description: With true, the lines run unguarded, and each test runner that they start is guarded by itself.
    required: false
    default: "false"
  cache:
    description: With false, the build of testfence is neither taken from GitHub's cache nor saved there.
    required: false
    default: "true"
  working-directory:
    description: Where to run them
    required: false
    default: .

runs:
  using: composite
  steps:
    - name: Name the build of testfence
      id: build
      shell: bash
      env:
        TESTFENCE_ACTION_CACHE: ${{ inputs.cache }}
      run: '"$GITHUB_ACTION_PATH/packaging/action/cache-key"'
    # The cache can't be used everywhere, as in an Alpine container on Arm, and that only costs time.
    - name: Restore the build
      if: steps.build.outputs.key != ''
      continue-on-error: true
      uses: actions/cache/restore@caa296126883cff596d87d8935842f9db880ef25 # v5.1.0
      with:
        key: ${{ steps.build.outputs.key }}
        path: ${{ steps.build.outputs.path }}
    - name: Install testfence
      id: install
      shell: bash
      run: '"$GITHUB_ACTION_PATH/packaging/action/install"'
    # Now, and not when the job ends: no test has had a chance to change it, and a failing job keeps it too.
    - name: Save the build
      if: steps.build.outputs.key != '' && steps.install.outputs.built == 'true'
      continue-on-error: true
      uses: actions/cache/save@caa296126883cff596d87d8935842f9db880ef25 # v5.1.0
      with:
        key: ${{ steps.build.outputs.key }}
        path: ${{ steps.build.outputs.path }}
    - name: Run under guard
      if: inputs.run != ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        TESTFENCE_ACTION_SCRIPT: ${{ inputs.run }}
        TESTFENCE_ACTION_OPTIONS: ${{ inputs.options }}
        TESTFENCE_ACTION_AUTO: ${{ inputs.auto }}
      run: '"$GITHUB_ACTION_PATH/packaging/action/run"'

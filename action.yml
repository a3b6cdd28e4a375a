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
  working-directory:
    description: Where to run them
    required: false
    default: .

runs:
  using: composite
  steps:
    - name: Install testfence
      shell: bash
      run: '"$GITHUB_ACTION_PATH/packaging/action/install"'
    - name: Run under guard
      if: inputs.run != ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        TESTFENCE_ACTION_SCRIPT: ${{ inputs.run }}
        TESTFENCE_ACTION_OPTIONS: ${{ inputs.options }}
        TESTFENCE_ACTION_AUTO: ${{ inputs.auto }}
      run: '"$GITHUB_ACTION_PATH/packaging/action/run"'

name: toolwitness
description: Check what an MCP server's tools declare against what they really do.
branding:
  icon: eye
  color: blue

inputs:
  command:
    description: Starts the server. Split into words as by a shell, but not run by one.
    default: ""
  policy:
    description: A policy file.
    default: ""
  baseline:
    description: A baseline of known violations.
    default: ""
  fail-on:
    description: The lowest severity that fails the job, one of low, medium and high.
    default: low
  options:
    description: Further options of `toolwitness audit`.
    default: ""
  working-directory:
    description: Where the server starts, and where relative paths begin.
    default: .
  name:
    description: Names the evidence folder, its artifact and the code scanning category.
    default: toolwitness-evidence
  since:
    description: Keep verdicts from the last run, out of the cache, where nothing has changed.
    default: "true"
  upload-sarif:
    description: "Send the findings to code scanning. Needs security-events: write, actions: read."
    default: "true"
  upload-evidence:
    description: Keep the evidence bundle as an artifact.
    default: "true"
  allow-user-namespaces:
    description: Lift AppArmor's restriction of user namespaces for the length of the audit.
    default: "true"

outputs:
  exit-code:
    description: That of `toolwitness audit`.
    value: ${{ steps.audit.outputs.exit-code }}
  verdict:
    description: CONFORMS, VIOLATES or UNMEASURED. Empty if the audit did not run.
    value: ${{ steps.audit.outputs.verdict }}
  bundle:
    description: The path of the evidence bundle.
    value: ${{ steps.audit.outputs.bundle }}
  sarif:
    description: The path of the SARIF file. Empty if no server was audited.
    value: ${{ steps.audit.outputs.sarif }}

runs:
  using: composite
  steps:
    # The job's own Python stays first on PATH, since the server may need it.
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false

    - name: Install toolwitness
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        # shellcheck source=/dev/null
        . "$GITHUB_ACTION_PATH/scripts/environment.sh"
        make_environment "$RUNNER_TEMP/toolwitness" "$PYTHON" "${GITHUB_ACTION_PATH}[proxy]"

    # Saved as the job ends, if it passes. The newest entry of this branch or its base is taken.
    - name: Get the last run's evidence
      if: ${{ inputs.since == 'true' }}
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/toolwitness-since/${{ inputs.name }}
        key: toolwitness/${{ inputs.name }}/${{ github.job }}/${{ github.run_id }}
        restore-keys: toolwitness/${{ inputs.name }}/${{ github.job }}/

    # Inputs travel as variables, so that no shell ever reads them as code.
    - id: audit
      name: Audit the server
      shell: bash
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_OPTIONS: ${{ inputs.options }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_SINCE: ${{ inputs.since }}
        INPUT_ALLOW_USER_NAMESPACES: ${{ inputs.allow-user-namespaces }}
      run: |
        "$RUNNER_TEMP/toolwitness/bin/python" -I "$GITHUB_ACTION_PATH/action/audit.py"

    - name: Keep the evidence
      if: ${{ !cancelled() && steps.audit.outputs.bundle && inputs.upload-evidence == 'true' }}
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.name }}
        path: ${{ steps.audit.outputs.bundle }}

    - name: Send the findings to code scanning
      if: ${{ !cancelled() && steps.audit.outputs.sarif && inputs.upload-sarif == 'true' }}
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ steps.audit.outputs.sarif }}
        category: ${{ inputs.name }}

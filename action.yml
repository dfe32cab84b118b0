name: Assay
description: Test a data agent against its suite, and fail on regressions.

inputs:
  file:
    description: The workspace file.
    default: assay.yaml
  url:
    description: The Assay server. Empty runs the suite on the runner, with no history.
    default: ""
  token:
    description: An API token for that server. Pass it from a secret.
    default: ""
  baseline:
    description: live, an environment or a run's id. With one, only regressions, errors and results that need review fail.
    default: ""
  commit:
    description: The commit to record, for `assay check`.
    default: ${{ github.event.pull_request.head.sha || github.sha }}
  tag:
    description: Run only the cases with this tag.
    default: ""
  agent-url:
    description: The address of this branch's agent.
    default: ""
  model:
    description: This branch's model, for the built-in agent.
    default: ""
  as:
    description: End users to answer for, one on each line.
    default: ""
  extras:
    description: Warehouse drivers to install, such as duckdb,mysql.
    default: ""

outputs:
  summary:
    description: The path of the Markdown summary.
    value: ${{ steps.test.outputs.summary }}
  junit:
    description: The path of the JUnit report.
    value: ${{ steps.test.outputs.junit }}

runs:
  using: composite
  steps:
    - name: Install Assay
      shell: bash
      env:
        EXTRAS: ${{ inputs.extras }}
      run: python -m pip install --quiet "${GITHUB_ACTION_PATH}${EXTRAS:+[$EXTRAS]}"

    - name: Run the suite
      id: test
      shell: bash
      # Inputs arrive as variables, so that none of them is ever read as shell code.
      env:
        ASSAY_URL: ${{ inputs.url }}
        ASSAY_TOKEN: ${{ inputs.token }}
        FILE: ${{ inputs.file }}
        BASELINE: ${{ inputs.baseline }}
        COMMIT: ${{ inputs.commit }}
        TAG: ${{ inputs.tag }}
        AGENT_URL: ${{ inputs.agent-url }}
        MODEL: ${{ inputs.model }}
        USERS: ${{ inputs.as }}
      run: |
        reports=$(mktemp -d "$RUNNER_TEMP/assay.XXXXXX")
        flags=(--markdown "$reports/summary.md" --junit "$reports/junit.xml")
        [ -z "$BASELINE" ] || flags+=("--baseline=$BASELINE")
        [ -z "$COMMIT" ] || flags+=("--commit=$COMMIT")
        [ -z "$TAG" ] || flags+=("--tag=$TAG")
        [ -z "$AGENT_URL" ] || flags+=("--agent-url=$AGENT_URL")
        [ -z "$MODEL" ] || flags+=("--model=$MODEL")
        while IFS= read -r user; do
          [ -z "$user" ] || flags+=("--as=$user")
        done <<<"$USERS"
        status=0
        # The report in the terminal quotes values, and a job's log has many readers.
        assay run "${flags[@]}" -- "$FILE" >/dev/null || status=$?
        if [ -f "$reports/summary.md" ]; then
          tee -a "$GITHUB_STEP_SUMMARY" <"$reports/summary.md"
          echo "summary=$reports/summary.md" >>"$GITHUB_OUTPUT"
          echo "junit=$reports/junit.xml" >>"$GITHUB_OUTPUT"
        fi
        exit "$status"

name: kernelwatch
description: Reviews a vLLM pull request's Triton kernels, tuned tables and CUDA arch coverage. It needs no GPU and no token.
inputs:
  compile:
    description: Compile changed kernels, and each new row of a table. This installs torch and Triton.
    default: "true"
runs:
  using: composite
  steps:
    - name: Install the sandbox
      shell: bash
      run: |
        command -v bwrap || { sudo apt-get update -q && sudo apt-get install -qy bubblewrap; }
        # From 24.04 on, Ubuntu denies user namespaces to programs that have no AppArmor profile.
        bwrap --unshare-all --ro-bind / / true || sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
    - name: Install kernelwatch
      shell: bash
      # Outside the checkout, where Python would import the pull request's files.
      working-directory: ${{ runner.temp }}
      env:
        EXTRAS: ${{ inputs.compile == 'true' && '[kernels]' || '' }}
      run: |
        python3 -m venv kernelwatch
        kernelwatch/bin/pip install --quiet --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH$EXTRAS"
    - name: Review
      shell: bash
      working-directory: ${{ runner.temp }}
      run: kernelwatch/bin/kernelwatch action

apiVersion: v2
name: kernelwatch
description: A GitHub App that tells vLLM's maintainers what a kernel pull request does on real GPUs.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"

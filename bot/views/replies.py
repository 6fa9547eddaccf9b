"""Answers to commands."""

HELP = """\
kernelwatch compares a pull request with its target branch when it touches a fused MoE table or a CMake arch list.
It needs no command. To check again against the branch's newest commit, press **Re-run** on one of its checks.
"""

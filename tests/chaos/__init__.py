"""The service's real processes on loopback, while they, the network and GitHub fail at random. See docs/faults.md."""

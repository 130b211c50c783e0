"""The one way from a run to its baseline, its bundle and its exit code. It prints nothing."""

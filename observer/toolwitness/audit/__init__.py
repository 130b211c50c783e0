"""The audit: plan probes, make the calls, and keep the trace."""

"""Many servers, each audited in a process of its own."""

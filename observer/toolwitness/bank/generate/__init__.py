"""Makes tools that differ in one fact, audits them, and exports what was observed."""

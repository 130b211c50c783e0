"""`--since`: which tools keep the verdicts of an earlier audit."""

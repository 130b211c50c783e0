"""From audits to a bank: one story for each measured claim."""

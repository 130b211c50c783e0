"""The one answer to "is this a secret?", with decoys for cells and masks for evidence."""

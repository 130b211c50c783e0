"""Commands that fetch a package and run it: npx, uvx and pipx run."""

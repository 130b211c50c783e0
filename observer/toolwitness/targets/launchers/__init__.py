"""Commands that fetch a package and run it: npx, uvx, uv run, npm start and their kin."""

"""Policy files and profiles."""

"""What a trace shows, apart from any declaration: noise, background, and who did what."""

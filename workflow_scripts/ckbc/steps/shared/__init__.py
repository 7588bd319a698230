"""What several steps share. No module here is a step."""

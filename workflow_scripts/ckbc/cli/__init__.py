"""The `ckbc` command. It parses the arguments, calls a public function, and prints."""

"""One short module for each rule: arguments in, a library call, files out."""

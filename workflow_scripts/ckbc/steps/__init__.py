"""One short module for each rule: files and settings in, a library call, files out."""

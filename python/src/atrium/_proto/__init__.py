"""Messages generated from the .proto files by generate.py."""

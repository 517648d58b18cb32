"""Folders and S3 prefixes behind one interface: the source, the remote and the publishing target."""

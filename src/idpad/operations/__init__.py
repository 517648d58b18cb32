"""Keeping a workspace running: repair after a crash, the copy on the remote, rollback, status and alerts."""

"""Failures that a user can act on. Each message names the cause and the fix."""


class IdpadError(Exception):
    """The work could not be done."""

    exit_status = 1


class InputError(IdpadError, ValueError):
    """A file, setting or argument is wrong."""

    exit_status = 2

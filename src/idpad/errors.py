"""Failures that a user can act on. Each message names the cause and the fix."""


class IdpadError(Exception):
    """The work could not be done."""

    exit_status = 1


class InputError(IdpadError, ValueError):
    """A file, setting or argument is wrong."""

    exit_status = 2


class PersonalError(IdpadError):
    """Carries an error that names files past Prefect, which stores the text of whatever a task raises."""

    def __init__(self, error: IdpadError) -> None:
        super().__init__("The images could not be added. The command that added them says why.")
        self.error = error

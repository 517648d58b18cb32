"""The webhook. It is told ids, counts and reasons, never a file name or a subject."""

import os
from collections.abc import Mapping

import httpx
from tenacity import retry, stop_after_attempt, wait_exponential

from ..progress import console
from ..workspace import Workspace


def alert(workspace: Workspace, event: str, text: str, details: Mapping[str, object]) -> None:
    """A webhook that is down is reported, and never fails the work that it was to hear of."""
    if url := os.environ.get("IDPAD_WEBHOOK") or workspace.settings.schedule.webhook:
        try:
            # Slack and Teams show `text`.
            _post(url, {"event": event, "text": f"idpad {workspace.root.name}: {text}", **details})
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            console.print(f"The webhook did not take the news ({type(error).__name__}).", style="yellow")


@retry(stop=stop_after_attempt(3), wait=wait_exponential(0.5), reraise=True)
def _post(url: str, body: Mapping[str, object]) -> None:
    httpx.post(url, json=body, timeout=10).raise_for_status()

"""Decides the state of every pending sighting: accepted, quarantined, or held with its batch."""

from collections import Counter
from collections.abc import Callable
from functools import cache

import pandas as pd

from ..dataset.catalog import read_catalog
from ..dataset.index import ACCEPTED, HELD, PENDING, QUARANTINED, TWO_LABELS, TWO_SUBJECTS, WITHDRAWN, Index
from ..dataset.packs import Packs
from ..parallel import map_threads
from ..settings import Validation
from ..workspace import Workspace
from .claims import Claim
from .decoding import TOO_LARGE
from .ingest import ADD, COMMIT_EVERY, Tally
from .inspection import Facts, inspect_image

# What is pending or held, and every other sighting of the same bytes, since they may contradict each other.
_TABLE = f"""
SELECT id, route, uri, present, image, claim, batch, state, rule, standing, relabel,
       damage, width, height, sharpness, brightness
FROM sightings JOIN batches USING (batch) LEFT JOIN images USING (image)
WHERE id IN (SELECT id FROM sightings WHERE state IN ('{PENDING}', '{HELD}'))
   OR image IN (SELECT image FROM sightings WHERE state = '{PENDING}' AND image != '')
ORDER BY id
"""


def validate(workspace: Workspace, index: Index, tally: Tally) -> Tally:
    if not index.execute("SELECT 1 FROM sightings WHERE state = ?", (PENDING,)).fetchone():
        return tally
    from .suite import check  # Great Expectations takes seconds to import, and most nights start here.

    _inspect_new_images(workspace, index)
    table = read_claims(index.frame(_TABLE).set_index("id"))
    overruled = _overruled(table)
    table = with_disputes(table.drop(overruled))
    table[["new_rule", "reason"]] = check(table, workspace.settings, workspace.reports / "data_docs")
    # An image that is in the data set stays there unless its own claim changed or is now disputed.
    disputed = table["new_rule"].isin([TWO_LABELS, TWO_SUBJECTS]) | table["rule"].isin([TWO_LABELS, TWO_SUBJECTS])
    judged = table[table["state"].isin([PENDING, HELD]) | disputed].copy()
    judged["new_state"] = judged["new_rule"].map(lambda rule: QUARANTINED if rule else ACCEPTED)
    tally.held = _hold_bad_batches(judged, index, workspace.settings.validation)
    with index:
        index.executemany("DELETE FROM sightings WHERE id = ?", [(sighting,) for sighting in overruled.tolist()])
        index.executemany(
            "UPDATE sightings SET state = ?, rule = ?, reason = ? WHERE id = ?",
            judged.reset_index()[["new_state", "new_rule", "reason", "id"]].astype(object).to_numpy().tolist(),
        )
        index.mark_catalog_stale()
    _count(judged, table, read_catalog(workspace.catalog)["label"], tally)
    return tally


def stored_image_reader(workspace: Workspace) -> Callable[[str], bytes]:
    """Reads an image from the spool, where it waits until it is packed, or else from its pack."""
    packs = cache(lambda: Packs(workspace.packs))
    return lambda image: path.read_bytes() if (path := workspace.spool / image).exists() else packs().read(image)


def read_claims(table: pd.DataFrame) -> pd.DataFrame:
    """Add the columns of each row's claim, with the label that an operator has given it since."""
    loaded = zip(map(Claim.load, table["claim"].tolist()), table["relabel"].tolist(), strict=True)
    rows = [claim._replace(label=label).vetted() if label else claim for claim, label in loaded]
    claims = pd.DataFrame(rows, index=table.index, columns=Claim._fields)
    # The source is only read, so `idpad add` of the very same object is how its label is corrected from here.
    place = table["uri"] + table["image"]
    added = (table["route"] == ADD) & (table["standing"] != WITHDRAWN) & (claims["fault"] == "")
    corrections = dict(zip(place[added], claims.loc[added, "label"], strict=True))
    claims["label"] = [corrections.get(*each) for each in zip(place, claims["label"], strict=True)]
    return table.join(claims)


def with_disputes(table: pd.DataFrame) -> pd.DataFrame:
    """Add how many `labels` and `subjects` each row's image is given, and by what."""
    speaking = table[_speaks(table)]
    counts = speaking[["label", "subject"]].replace("", None).groupby(speaking["image"]).nunique()
    disputed = speaking[speaking["image"].map(counts.max(axis=1)) > 1]
    sides = (disputed["uri"] + " says " + disputed["label"] + " " + disputed["subject"]).str.strip()
    return table.assign(
        labels=table["image"].map(counts["label"]).where(_speaks(table)).astype(float),
        subjects=table["image"].map(counts["subject"]).where(_speaks(table)).astype(float),
        dispute=table["image"].map(sides.groupby(disputed["image"]).agg(lambda each: ", ".join(each[:4]))),
        damage=table["damage"].fillna(TOO_LARGE),
    )


def _speaks(table: pd.DataFrame) -> pd.Series:
    return (table["fault"] == "") & (table["standing"] != WITHDRAWN) & (table["image"] != "")


def _overruled(table: pd.DataFrame) -> pd.Index:
    """A file that was moved to another label's folder has been corrected, not contradicted."""
    present = table[_speaks(table) & (table["present"] == 1)].drop_duplicates("image").set_index("image")
    gone = table[(table["present"] == 0) & table["image"].isin(present.index)]
    now = present.loc[gone["image"]].set_index(gone.index)
    other_subject = (now["subject"] != "") & (gone["subject"] != now["subject"])
    return gone.index[(gone["label"] != now["label"]) | other_subject | (gone["fault"] != "")]


def _inspect_new_images(workspace: Workspace, index: Index) -> None:
    query = "SELECT DISTINCT image FROM sightings LEFT JOIN images USING (image) WHERE state = ? AND damage IS NULL"
    images = [image for (image,) in index.execute(query, (PENDING,)) if image]
    read = stored_image_reader(workspace)
    insert = f"INSERT INTO images VALUES (?{', ?' * len(Facts._fields)})"
    with index:
        inspected = map_threads(lambda image: inspect_image(read(image)), images, "Decoding")
        for count, (image, facts) in enumerate(zip(images, inspected, strict=True), 1):
            index.execute(insert, (image, *facts))
            if count % COMMIT_EVERY == 0:
                index.commit()


def _hold_bad_batches(judged: pd.DataFrame, index: Index, limits: Validation) -> list[str]:
    """When most of a batch is bad, its export is broken, and the rest of it cannot be trusted either."""
    messages = []
    for batch, rows in judged[judged["standing"] == ""].groupby("batch"):
        query = "SELECT id, rule FROM sightings WHERE batch = ?"
        rules = dict(index.execute(query, (batch,)).fetchall()) | rows["new_rule"].to_dict()
        broken = Counter(rule for rule in rules.values() if rule)
        if len(rules) >= limits.hold_min_images and broken.total() > limits.hold_share * len(rules):
            causes = ", ".join(f"{count} {rule}" for rule, count in broken.most_common())
            message = (
                f"Batch {batch} is held whole: {broken.total()} of its {len(rules)} images are bad ({causes}). "
                f"See `idpad quarantine`; mend them, or take the rest with `idpad quarantine --release {batch}`."
            )
            judged.loc[rows.index[rows["new_state"] == ACCEPTED], ["new_state", "reason"]] = [HELD, message]
            messages.append(message)
    return messages


def _count(judged: pd.DataFrame, table: pd.DataFrame, catalogued: pd.Series, tally: Tally) -> None:
    changed = judged[(judged["state"] == PENDING) | (judged["state"] != judged["new_state"])]
    tally.quarantined += int((changed["new_state"] != ACCEPTED).sum())
    accepted = changed[changed["new_state"] == ACCEPTED]
    settled = table.loc[table["state"] == ACCEPTED, "image"]
    first = ~accepted["image"].duplicated() & ~accepted["image"].isin(settled)
    earlier = accepted["image"].map(catalogued)
    new = first & earlier.isna()
    tally.accepted += int(new.sum())
    corrected = ~first & earlier.notna() & (accepted["label"] != earlier)
    tally.corrected += int(corrected.sum())
    tally.duplicates += int((~first & ~corrected).sum())

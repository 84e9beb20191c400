"""Removes an item from every version and run, and leaves the dataset as if it had never been there."""

from __future__ import annotations

from collections.abc import Sequence

from evalstore.db import catalog, stored_truth
from evalstore.db.catalog import Dataset, Version
from evalstore.db.session import Session
from evalstore.db.stored_truth import StoredItem
from evalstore.db.views import among
from evalstore.errors import some
from evalstore.runs.external import forget_purged_items
from evalstore.scoring import stored
from evalstore.tasks.matching import ties
from evalstore.truth.item_truths import Digests, store_item_truths
from evalstore.upkeep import derived_scores, derived_truth
from evalstore.upkeep.derived_answers import prediction_counts
from evalstore.upkeep.derived_scores import ScoreInventory, can_recompute_in_sql
from evalstore.upkeep.integrity import tables_with


def remove_item(session: Session, dataset: Dataset, name: str, progress: stored.Progress) -> list[str]:
    """Returns warnings."""
    derived_truth.require_sound(session, dataset)
    history = stored_truth.all_item_truths(session, dataset)
    gone = [each for each in history if each.item.id == name]
    others = [each for each in history if each.item.id != name]
    held, versions = ScoreInventory(session, dataset), catalog.versions_of(session, dataset)
    with_item = {
        *session.column(
            f"select version_id from es_version_items where {among('item_truth_id', (g.item_truth_id for g in gone))}"
        )
    }
    known = {(each.item_id, each.digest): each.item_truth_id for each in others}
    regrouped = {v.version_id for v in versions if v.version_id in with_item and _leave_out(session, v, name, known)}
    _delete_rows(session, dataset, held, name)
    forget_purged_items(session, held.runs)
    warnings = _remove_targets(session, versions, gone, others) + _still_shared(gone, others)

    versions = catalog.versions_of(session, dataset)
    changed = [version for version in versions if version.version_id in with_item]
    session.execute(f"delete from es_run_scores where {among('version_id', with_item)}")
    if regrouped:
        derived_scores.score_again(session, held, versions, progress)
    pending: dict[str, None] = {}
    for version in changed:
        for metrics, runs in held.groups(
            version, lambda run, metric: not (regrouped and can_recompute_in_sql(run, metric))
        ):
            if version.version_id in regrouped:
                pending |= dict.fromkeys(run.name for run in runs)
            else:
                stored.store_summaries(session, version, runs, metrics)
    if pending:
        warnings.append(
            "The item had duplicate queries, which now count without it. Scores that the store cannot make itself "
            f"are pending for {some(pending)}: run `evalstore rescore` with their metric or engine."
        )
    return warnings


def _leave_out(session: Session, version: Version, name: str, known: dict[tuple[int, str], int]) -> bool:
    """Says whether another item's item truth changed, as those of a duplicate query's copies do."""
    members = derived_truth.members_of(session, version, without=name)
    item_ids = members.item_ids
    digests = Digests(version.settings, item_ids)
    keys = [(item_ids[item_truth.item.id], digests.of(item_truth)) for item_truth in members.item_truths]
    fresh = {key: item_truth for key, item_truth in zip(keys, members.item_truths, strict=True) if key not in known}
    with_digests = [(item_truth, digest) for (_, digest), item_truth in fresh.items()]
    new_ids = store_item_truths(session, version.dataset, version.settings, with_digests, item_ids)
    known.update(zip(fresh, new_ids, strict=True))
    item_truth_ids = [known[key] for key in keys]
    for expected in derived_truth.membership(version, item_truth_ids, members.item_truths):
        derived_truth.restore(session, expected)
    return item_truth_ids != [member.item_truth_id for member in members.stored]


def _delete_rows(session: Session, dataset: Dataset, held: ScoreInventory, name: str) -> None:
    of_dataset = f"dataset_id = {dataset.dataset_id}"
    select = f"select item_id from es_items where {of_dataset} and name = :name"
    of_item = among("item_id", session.column(select, name=name))
    for run_id, count in prediction_counts(session, dataset, held.runs, of_item).items():
        session.execute(f"update es_runs set prediction_count = prediction_count - {count} where run_id = {run_id}")
    unused = session.column(
        f"select item_truth_id from es_item_truths where {of_dataset} except select item_truth_id from es_version_items"
    )
    of_runs = among("run_id", (run.run_id for run in held.runs))
    for column, condition in (("item_truth_id", among("item_truth_id", unused)), ("item_id", of_item)):
        for table in tables_with(column):
            scope = of_runs if table in tables_with("run_id") else "true"
            session.execute(f"delete from {table} where {scope} and {condition}")
    session.execute(
        f"delete from es_contexts where context_id in (select context_id from es_contexts where {of_dataset}"
        f" except select context_id from es_item_truths where {of_dataset})"
    )


def _remove_targets(
    session: Session, versions: Sequence[Version], gone: Sequence[StoredItem], others: Sequence[StoredItem]
) -> list[str]:
    """Removes the item's gold targets and their twins, unless another query in any version accepts them."""
    sets = {version.target_set_id: version for version in versions if version.target_set_id is not None}
    targets = {key: stored_truth.targets_of(session, version) for key, version in sets.items()}
    all_ties = [tie for listed in targets.values() for tie in ties(listed)]

    def accepted(items: Sequence[StoredItem]) -> set[str]:
        gold = {target for each in items for target in each.item.matches or ()}
        return gold.union(*(tie for tie in all_ties if not gold.isdisjoint(tie)))

    own, wanted = accepted(gone), accepted(others)
    for key, version in sets.items():
        kept = [target for target in targets[key] if target.id in wanted or target.id not in own]
        if len(kept) < len(targets[key]):
            derived_truth.restore(session, derived_truth.target_set(version, kept))
        if not kept:
            session.execute(f"update es_versions set target_set_id = null where target_set_id = {key}")
    shared = sorted(own & wanted)
    return [f"These of its targets stay, because other queries match them: {some(shared)}."] if shared else []


def _still_shared(gone: Sequence[StoredItem], others: Sequence[StoredItem]) -> list[str]:
    warnings = []
    for part in ("question", "context"):
        texts = {getattr(each.item, part) for each in gone} - {None, ""}
        if sharing := {each.item.id: None for each in others if getattr(each.item, part) in texts}:
            warnings.append(f"Its {part} stays in the store until these items are purged too: {some(sharing, 20)}.")
    return warnings

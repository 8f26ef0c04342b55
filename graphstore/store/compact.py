"""Keeping older versions as deltas, and the newest and the tagged ones mapped.

A delta is made and proved with no lock held. Under the lock its version is pointed at it, if that
and the chain below are as they were, and only after the commit do the mapped files go.

A mapped version gets its delta as soon as the one before it is compacted, while both are still at
hand. So the next night's work does not depend on how long the chain has grown.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from itertools import groupby

from graphstore.errors import CorruptError, InputError
from graphstore.graph.arguments import whole_number
from graphstore.objects.folder import BAD_FILE, DryStage, Stage
from graphstore.store.catalog import Catalog, log, queries
from graphstore.store.catalog.chains import chain_of
from graphstore.store.catalog.changes import Rewrite
from graphstore.store.catalog.migrate import remove_copies
from graphstore.store.catalog.queries import VersionRow
from graphstore.store.catalog.schema import check_catalog
from graphstore.store.load import is_back, undisturbed
from graphstore.store.refs import check_pattern, matches
from graphstore.store.rewrite import Rewriter, Tip
from graphstore.store.sweep import enter_rewrites, sweep
from graphstore.store.version import Compacted, Version
from graphstore.system.refusals import NoRoomError, writing_to
from graphstore.system.reporting import counted, listed, note, progress, quoted, reason, warn

# Work is committed in steps, so that a killed run keeps most of it and space comes free meanwhile.
_VERSIONS_PER_STEP = 1000
_BYTES_PER_STEP = 512 << 20
# A version that takes less, as one in a stack may, would gain nothing from a file for its delta.
_LEAST_SHARE = 2 << 10
# The log is written anew when its later entries outweigh this share of the first, and these bytes.
_LOG_SHARE, _LOG_BYTES = 8, 4 << 10


def compact(
    catalog: Catalog, pattern: str | None, keep: int, *, include_tagged: bool, dry_run: bool
) -> Compacted:
    check_pattern(pattern)
    job = _Job(catalog, pattern, whole_number(keep, "keep", least=1), include_tagged, dry_run)
    with writing_to(catalog.objects.store):
        catalog.check_current()
        with catalog.reading() as tx:
            check_catalog(tx)
            # What a killed run left, or else the sign of rows that have been lost.
            if is_untidy := queries.has_unneeded_objects(tx):
                log.compare(tx)
        while not job.run():
            pass
        if not dry_run and (job.has_changed or is_untidy):
            _tidy(catalog)
    return job.result()


class _Job:
    def __init__(
        self, catalog: Catalog, pattern: str | None, keep: int, include_tagged: bool, dry_run: bool
    ) -> None:
        self._catalog, self._pattern, self._dry_run = catalog, pattern, dry_run
        self._keep, self._include_tagged = keep, include_tagged
        self._compacted: list[Version] = []
        self._mapped: list[Version] = []
        self._failed: list[tuple[VersionRow, Exception]] = []
        self._uses: dict[int, dict[str, int]] = {}
        self._freed = 0
        self.has_changed = False

    def run(self) -> bool:
        """False if somebody else's change got in the way, and the rest must be planned again."""
        catalog = self._catalog
        with catalog.reading() as tx:
            rows, self._uses = queries.every(tx), queries.object_sizes(tx)
        chosen = (row for row in rows if matches(row.version.name, self._pattern))
        histories = [list(group) for _, group in groupby(chosen, lambda row: row.version.name)]
        uses = {(digest, row.location) for row in rows for digest in self._uses[row.id]}
        users = Counter(digest for digest, _ in uses)
        plans = [(history, self._to_map(history, users)) for history in histories]
        amount = sum((row.id in kept) == row.is_compacted for rows, kept in plans for row in rows)
        self._failed, before = [], self._size()
        if not amount:
            return True
        with (
            nullcontext(DryStage(catalog.objects))
            if self._dry_run
            else catalog.objects.stage() as stage,
            progress("compacting", amount) as advance,
        ):
            rewriter, step, size = Rewriter(catalog, stage), [], 0
            is_entered = True
            for rewrite in (each for plan in plans for each in self._rewrites(rewriter, *plan)):
                step.append(rewrite)
                size += sum(self._uses[rewrite.row.id].values())
                advance(rewrite.row.is_compacted != rewrite.files.is_compacted)
                if len(step) >= _VERSIONS_PER_STEP or size >= _BYTES_PER_STEP:
                    if not (is_entered := self._enter(stage, step, sweep_now=True)):
                        break
                    step, size = [], 0
            is_entered = is_entered and self._enter(stage, step)
        self._freed += before - self._size()
        if not is_entered or not self._failed:
            return is_entered
        # A file that was missing is damage only if its version still needs it.
        with catalog.reading() as tx:
            same = undisturbed(tx, rows)
            return all(row.id in same and not is_back(error) for row, error in self._failed)

    def _size(self) -> int:
        return sum({d: size for own in self._uses.values() for d, size in own.items()}.values())

    def _to_map(self, history: list[VersionRow], users: Counter[str]) -> set[int]:
        def share(row: VersionRow) -> float:
            return sum(size / users[digest] for digest, size in self._uses[row.id].items())

        live = [row.id for row in history if not row.version.deleted]
        tagged = [row.id for row in history if row.version.tags and not self._include_tagged]
        slight = [row.id for row in history if not row.is_compacted and share(row) < _LEAST_SHARE]
        return {*live[-self._keep :], *tagged, *slight}

    def _rewrites(
        self, rewriter: Rewriter, history: list[VersionRow], to_map: set[int]
    ) -> Iterator[Rewrite]:
        tip, follows_one = Tip(rewriter), False
        for row in history:
            is_kept, rewrite = row.id in to_map, None
            try:
                if is_kept and row.is_compacted:
                    rewrite = _map(rewriter, tip, row)
                elif not is_kept and not row.is_compacted:
                    rewrite = _compact(rewriter, tip, row)
                elif row.delta:
                    tip.move_to(row)
                elif follows_one and tip.can_take(row.version.uid):
                    rewrite = _prepare(rewriter, tip, row)
            except (*BAD_FILE, InputError, MemoryError) as error:
                self._failed.append((row, error))
            follows_one = rewrite is not None and not is_kept
            if rewrite:
                yield rewrite

    def _enter(self, stage: Stage, step: Sequence[Rewrite], *, sweep_now: bool = False) -> bool:
        if step and not self._dry_run:
            if not self.has_changed:
                self._catalog.migrate()
                remove_copies(self._catalog.path)
            if not enter_rewrites(self._catalog, stage, step):
                return False
            self.has_changed = True
            if sweep_now:
                _sweep(self._catalog)
        for row, files, _ in step:
            self._uses[row.id] = files.objects
            if row.is_compacted != files.is_compacted:
                (self._mapped if row.is_compacted else self._compacted).append(row.version)
        return True

    def result(self) -> Compacted:
        if refs := [version.ref for version in self._mapped]:
            note(f"{listed(refs, 5)} {'would be' if self._dry_run else 'now'} mapped again")
        damaged = {row.version.ref: e for row, e in self._failed if isinstance(e, BAD_FILE)}
        if large := [row.version.ref for row, _ in self._failed if row.version.ref not in damaged]:
            warn(
                f"there is too little memory to compact {listed(large, 5)}\n"
                "They stay as they were. Compact the store on a larger machine."
            )
        if damaged:
            raise CorruptError(
                f"{listed(list(damaged), 5)} stayed as before, because "
                f"{reason(next(iter(damaged.values())))}\n"
                f"{counted(len(self._compacted), 'other version')} could be compacted. "
                "'graphstore verify' names the damaged files, and says how to heal them."
            )
        return Compacted(versions=tuple(self._compacted), freed_bytes=max(self._freed, 0))


def _compact(rewriter: Rewriter, tip: Tip, row: VersionRow) -> Rewrite:
    links = rewriter.sound_links(row.version.uid) if row.delta else []
    state = rewriter.state(row, links)
    if not links:
        if row.delta and rewriter.is_current(row):
            warn(
                f"a delta that {quoted(row.version.ref)} would rest on is damaged, so it gets "
                "another\n'graphstore verify' names any versions that are harmed."
            )
        return tip.add(row, state)
    tip.move_to(row, links, state)
    files = state.flat.kept_as(links[-1].delta, links[-1].size, row.base)
    return Rewrite(row, files, chain_of(links[:-1]))


def _prepare(rewriter: Rewriter, tip: Tip, row: VersionRow) -> Rewrite | None:
    """A keyframe needs no base, and so can wait until its version is compacted."""
    _, files, base_chain = tip.add(row, rewriter.state(row, []))
    if files.base is None:
        tip.move_to(None)
        return None
    return Rewrite(row, rewriter.mapped_files(row).with_delta(files), base_chain)


def _map(rewriter: Rewriter, tip: Tip, row: VersionRow) -> Rewrite:
    links = rewriter.links(row.version.uid)
    tip.move_to(row, links, state := rewriter.state(row, links))
    own = state.flat.kept_as(links[-1].delta, links[-1].size, row.base)
    return Rewrite(row, rewriter.write_mapped(state).with_delta(own), chain_of(links[:-1]))


def _sweep(catalog: Catalog) -> None:
    sweep(catalog, catalog.unknown_versions(), only_listed=True)


def _tidy(catalog: Catalog) -> None:
    """Beside a delta, a version's old rows and lines are what takes the room."""
    _sweep(catalog)
    with suppress(NoRoomError):
        if _has_long_log(catalog):
            with catalog.writing() as tx:
                log.compare(tx)
                tx.log_lines = None
            _sweep(catalog)
        catalog.database.vacuum_if_sparse()
    catalog.reserve.fill(may_shrink=True)


def _has_long_log(catalog: Catalog) -> bool:
    with catalog.reading() as tx:
        try:
            first, *later = (catalog.objects.size(link.entry) for link in log.links_of(tx))
        except BAD_FILE:
            return True
    return bool(sum(later) > first // _LOG_SHARE + _LOG_BYTES)

/*
 * derivation.c
 *	  The keys that a change to a table makes tighter under a derived constraint.
 *
 * Which rows of the view the changed row is part of depends on other tables, and so on transactions in flight.  They
 * are therefore found anew at each look, under its snapshot.  Of the writers of the tuples that make up a row, the
 * last sees all the others, and checks the row.
 */
#include "postgres.h"

#include "access/xact.h"
#include "port/pg_bitutils.h"
#include "storage/bufmgr.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "guard/change/agreement.h"
#include "guard/change/change.h"
#include "guard/change/xact_state.h"
#include "tables/constraint/user_rules.h"
#include "tables/derived/derived.h"
#include "util/catalog.h"
#include "util/pg_allocator.h"
#include "util/spi.h"

/* After so many rows of one command, those that follow them in the table are checked together. */
#define ROWS_BEFORE_BATCH 4
#define MAX_BATCH_ROWS 200000

#define MAX_ROWS_KEPT 256

typedef struct Derivation
{
	const Rule *rule;
	const TableDesc *desc;
	Anchors anchors;
	bool is_cleared; /* by the check of another change */
	bool is_forced;
	bool checks_every_key;
} Derivation;

/* What is known of the latest command to have written a table under one side of a rule. */
typedef struct Batch
{
	Oid rule;
	bool supplies;
	Oid table;
	Oid relid;
	CommandId command;
	int rows;
	ItemPointerData *tids; /* ascending */
	int count;
	CommandId alteration; /* the last after which every key has been checked */
} Batch;

/* In TopTransactionContext.  An error in the check of a batch is an abort, which forgets it. */
static List *batches;

void
derivation_forget_batches(void)
{
	batches = NIL;
}

static Batch *
batch_of(const Change *change, const Derivation *derivation)
{
	Batch wanted = {.rule = derivation->rule->id,
					.supplies = derivation->desc->supplies,
					.table = derivation->anchors.table,
					.relid = derivation->anchors.relid,
					.command = change->command};
	MemoryContext caller;

	foreach_ptr (Batch, batch, batches)
	{
		if (batch->rule != wanted.rule || batch->supplies != wanted.supplies || batch->table != wanted.table ||
			batch->relid != wanted.relid)
			continue;
		if (batch->command != change->command)
			batch->rows = batch->count = 0;
		batch->command = change->command;
		return batch;
	}
	caller = MemoryContextSwitchTo(TopTransactionContext);
	wanted.tids = palloc(sizeof(ItemPointerData));
	batches = lappend(batches, memcpy(palloc(sizeof(Batch)), &wanted, sizeof(Batch)));
	MemoryContextSwitchTo(caller);
	return llast(batches);
}

/* Returns whether the page has any of the command's tuples. */
static bool
add_page(Batch *batch, Relation table, BlockNumber block, OffsetNumber first)
{
	Buffer buffer = ReadBuffer(table, block);
	Page page = BufferGetPage(buffer);
	int before = batch->count;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	for (OffsetNumber offset = first, last = PageGetMaxOffsetNumber(page); offset <= last; offset++)
	{
		ItemId item = PageGetItemId(page, offset);
		HeapTupleHeader header = ItemIdIsNormal(item) ? (HeapTupleHeader) PageGetItem(page, item) : NULL;

		if (header != NULL && TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetRawXmin(header)) &&
			inserting_command(header) == batch->command)
		{
			ItemPointerSet(&batch->tids[batch->count], block, offset);
			batch->count++;
		}
	}
	UnlockReleaseBuffer(buffer);
	return batch->count > before;
}

/* All of a command's rows are in the table before its first trigger fires, and most lie one after another. */
static void
fill_batch(Batch *batch, Relation table, const ItemPointerData *start)
{
	BlockNumber blocks = RelationGetNumberOfBlocks(table);
	OffsetNumber first = ItemPointerGetOffsetNumber(start);

	batch->count = 0;
	for (BlockNumber block = ItemPointerGetBlockNumber(start); block < blocks && batch->count < MAX_BATCH_ROWS; block++)
	{
		batch->tids =
			repalloc(batch->tids, pg_nextpower2_32(batch->count + MaxHeapTuplesPerPage) * sizeof(ItemPointerData));
		if (!add_page(batch, table, block, first))
			break;
		first = FirstOffsetNumber;
	}
}

static int
compare_tids(const void *a, const void *b)
{
	return ItemPointerCompare(unconstify(void *, a), unconstify(void *, b));
}

static void
use_batch(const Change *change, Derivation *derivation)
{
	Batch *batch = batch_of(change, derivation);
	Size size;

	derivation->is_cleared =
		bsearch(derivation->anchors.tids, batch->tids, batch->count, sizeof(ItemPointerData), compare_tids) != NULL;
	if (derivation->is_cleared || ++batch->rows <= ROWS_BEFORE_BATCH)
		return;
	fill_batch(batch, change->table, derivation->anchors.tids);
	size = batch->count * sizeof(ItemPointerData);
	derivation->anchors.tids = memcpy(palloc(size), batch->tids, size);
	derivation->anchors.count = batch->count;
}

static bool
keeps_columns(const Change *change, const BaseTable *table)
{
	if (change->old_row == NULL || change->new_row == NULL)
		return false;
	foreach_ptr (Node, name, table->columns)
	{
		AttrNumber column = get_attnum(RelationGetRelid(change->table), strVal(name));
		Form_pg_attribute type = TupleDescAttr(RelationGetDescr(change->table), column - 1);
		bool was_null;
		bool is_null;
		Datum old = slot_getattr(change->old_row, column, &was_null);
		Datum new = slot_getattr(change->new_row, column, &is_null);

		if (was_null != is_null || (!is_null && !datum_image_eq(old, new, type->attbyval, type->attlen)))
			return false;
	}
	return true;
}

static Derivation *
add_derivation(Change *change, const Rule *rule, const TableDesc *desc, Anchors anchors)
{
	Derivation *derivation = palloc(sizeof(Derivation));

	*derivation = (Derivation){.rule = rule,
							   .desc = desc,
							   .anchors = anchors,
							   .is_forced = is_forced(rule, rule->loads, NULL, change->command)};
	if (derivation->is_forced)
		change->forced_rules = lappend(change->forced_rules, unconstify(Rule *, rule));
	change->derivations = lappend(change->derivations, derivation);
	return derivation;
}

/*
 * A deferred removal finds its keys through tuples of other tables, whose own checks may have left those keys to it.
 * A schema change since then may have dropped or hidden the ones that were removed too.  One check of every key makes
 * up for that.
 */
static bool
is_first_after_alteration(const Change *change, const Derivation *removal)
{
	CommandId alteration = last_alteration(removal->desc);
	Batch *batch;

	if (alteration <= change->command)
		return false;
	batch = batch_of(change, removal);
	if (batch->alteration == alteration)
		return false;
	batch->alteration = alteration;
	return true;
}

static void
add_removal(Change *change, const Rule *rule, Anchors anchors, bool is_kept)
{
	Derivation *removal = add_derivation(change, rule, rule->bounds, anchors);

	removal->is_cleared = is_kept;
	removal->checks_every_key = !is_kept && !removal->is_forced && is_first_after_alteration(change, removal);
}

/*
 * While a supply's old version is marked, others count all of it, even what a later command has lowered.  So if the
 * row waits under another rule, this one is looked at too.
 */
static void
add_side(Change *change, const Rule *rule, const TableDesc *desc, Oid table)
{
	Anchors anchors = {table, RelationGetRelid(change->table), change->marks.added, 1, InvalidCommandId};
	bool is_kept;

	if (desc == NULL || derived_table(desc, table) == NULL)
		return;
	is_kept = keeps_columns(change, derived_table(desc, table));
	if (is_kept && !change->is_superseded)
		return;
	if (change->new_row != NULL && !is_kept)
		use_batch(change, add_derivation(change, rule, desc, anchors));
	anchors.tids = change->marks.replaced;
	anchors.removed_by = change->command;
	if (change->old_row != NULL && desc->supplies)
		add_removal(change, rule, anchors, is_kept);
}

/* The keys are not known before the look, so there is one gate for the whole rule. */
void
change_add_derived(Change *change, const Rule *rule, Oid table)
{
	change_add_gate(change, (Gate) rule->id << 32);
	add_side(change, rule, rule->loads, table);
	add_side(change, rule, rule->bounds, table);
}

/* The keys of some rows, each with the hull of its rows' windows. */
typedef struct Found
{
	const ReadView *view;
	KeyMap *by_key;
	List *keys; /* FoundKeys */
	Xid blocking_xid;
	bool is_incomplete;
	int rows_to_keep; /* negative once one was not */
} Found;

typedef struct FoundKey
{
	const Datum *key;
	Span hull;
	RowVersion *rows;
	int row_count;
	int rows_allocated;
} FoundKey;

typedef struct Reading
{
	const TableDesc *desc;
	const RowVersion *version;
} Reading;

static void
read_amount(void *reading)
{
	require_readable_amount(((Reading *) reading)->desc, ((Reading *) reading)->version);
}

/* To refuse it now could quote the other transaction's value, and that transaction may have no check to come. */
static bool
hangs_with_bad_amount(const Found *found, const TableDesc *desc, const RowVersion *version)
{
	ErrorData *error = NULL;

	if (found->view->strict && version->hangs_on != NO_XID)
		error = attempt(read_amount, &(Reading){desc, version}, true);
	if (error != NULL && ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_DATA_EXCEPTION)
		ReThrowError(error);
	return error != NULL;
}

static void
keep_row(FoundKey *key, const TableDesc *desc, const RowVersion *version)
{
	RowVersion *kept;

	key->rows = array_reserve(&pg_allocator, key->rows, key->row_count, &key->rows_allocated, sizeof(RowVersion));
	kept = memcpy(&key->rows[key->row_count++], version, sizeof(RowVersion));
	for (int i = 0; i < desc->column_count; i++)
	{
		int16 length;
		bool by_value;

		get_typlenbyval(desc->types[i], &length, &by_value);
		if (!kept->nulls[i])
			kept->values[i] = datumCopy(kept->values[i], by_value, length);
	}
}

static void
note_key(const TableDesc *desc, const RowVersion *version, void *state)
{
	Found *found = state;
	FoundKey *known;

	if (version->toasted_in_flight || hangs_with_bad_amount(found, desc, version))
	{
		found->blocking_xid = version->xid != NO_XID ? version->xid : found->blocking_xid;
		found->is_incomplete = true;
		return;
	}
	if (view_is_strict(found->view, version))
		require_readable_amount(desc, version);
	known = key_map_find(found->by_key, version->values);
	if (known == NULL)
	{
		known = palloc(sizeof(FoundKey));
		*known = (FoundKey){.key = key_copy(&desc->key, version->values), .hull = SPAN_NEVER};
		key_map_put(found->by_key, known->key, known);
		found->keys = lappend(found->keys, known);
	}
	known->hull = span_hull(known->hull, version->span);
	if (found->rows_to_keep >= 0 && found->rows_to_keep-- > 0)
		keep_row(known, desc, version);
}

static Found
found_begin(const TableDesc *desc, const ReadView *view)
{
	return (Found){.view = view, .by_key = key_map_create(&desc->key, 4)};
}

/* A supply may have fewer columns than the key.  It is then the supply of each key that begins with them. */
static void
find_keys_under(const Rule *rule, Selection selection, Found *loads)
{
	if (!span_is_empty(selection.span))
		scan_table(rule->loads, &selection, loads->view, note_key, loads);
}

/* History does not stand in the way of a lowering. */
static Found
find_lowered_keys(const Derivation *derivation, const ReadView *view)
{
	const Rule *rule = derivation->rule;
	Span future = {rule_present(rule, view->clock), INSTANT_MAX};
	ReadView unprobed = *view;
	Found supplies = found_begin(rule->bounds, &unprobed);
	Found loads = found_begin(rule->loads, view);

	unprobed.probes = NULL;
	scan_anchored(rule->bounds, &derivation->anchors, &unprobed, note_key, &supplies);
	loads.blocking_xid = supplies.blocking_xid;
	supplies.is_incomplete |= derivation->checks_every_key;
	if (supplies.is_incomplete)
		find_keys_under(rule, (Selection){.span = future}, &loads);
	foreach_ptr (const FoundKey, supply, supplies.is_incomplete ? NIL : supplies.keys)
		find_keys_under(rule,
						(Selection){.key = supply->key,
									.key_count = rule->bounds->key.count,
									.span = span_intersect(supply->hull, future)},
						&loads);
	foreach_ptr (FoundKey, load, loads.keys)
		load->hull = span_intersect(load->hull, future);
	return loads;
}

static Found
find_added_keys(const Derivation *derivation, const ReadView *view, bool keep_added)
{
	ReadView strict = *view;
	Found found = found_begin(derivation->desc, &strict);

	strict.strict = strict.strict_on_own = true;
	found.rows_to_keep = keep_added ? MAX_ROWS_KEPT : 0;
	scan_anchored(derivation->desc, &derivation->anchors, &strict, note_key, &found);
	found.view = NULL;
	require_agreement(derivation->desc, &derivation->anchors, view);

	/* New supply is read only to refuse what could not be read later. */
	return derivation->desc->supplies ? (Found){.blocking_xid = found.blocking_xid} : found;
}

List *
derivation_checks(const struct Derivation *derivation, const ReadView *view, bool keep_added, Xid *blocking_xid)
{
	Dimensions *dimensions = dimensions_create(&pg_allocator);
	Found found;
	List *checks = NIL;

	found = derivation->anchors.removed_by == InvalidCommandId ? find_added_keys(derivation, view, keep_added)
															   : find_lowered_keys(derivation, view);
	*blocking_xid = found.blocking_xid;

	/* The rows of a forced change are read only to refuse what could not be read later. */
	foreach_ptr (const FoundKey, key, derivation->is_forced ? NIL : found.keys)
	{
		checks = lappend(checks, palloc(sizeof(KeyCheck)));
		*(KeyCheck *) llast(checks) =
			(KeyCheck){.rule = derivation->rule,
					   .desc = derivation->desc,
					   .key = key->key,
					   .versions = timeline_empty(&pg_allocator, dimensions, derivation->rule->bounding),
					   .growth = growth_everywhere(&pg_allocator, key->hull),
					   .added = key->rows,
					   .may_repeat = derived_joins_to_itself(derivation->desc, derivation->anchors.table),
					   .added_count = found.rows_to_keep < 0 && !derivation->desc->supplies ? -1 : key->row_count};
	}
	return checks;
}

const Rule *
derivation_rule(const struct Derivation *derivation)
{
	return derivation->rule;
}

bool
derivation_is_cleared(const struct Derivation *derivation)
{
	return derivation->is_cleared;
}

/*
 * batch.c
 *	  Judging the many rows of one command in few sweeps.
 *
 * All of a command's rows are published before its first trigger fires.  So a
 * look on behalf of one row can take in more of its key's time, and the rows
 * that lie where it found room need no look of their own.
 *
 * We cannot know how many rows are to come, or where.  Wide looks are paid for
 * from a credit that each row earns, which keeps a few scattered rows from
 * costing more than a small multiple of their own looks.
 *
 * Another trigger may run commands between the checks of two rows.  What those
 * write is checked by itself, and with all of the outer command's rows counted,
 * so what is known of the outer command still holds.  There is one batch for
 * each depth of triggers.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"

#include "guard/change/change.h"
#include "util/pg_allocator.h"

/* Costs are counted in rows read.  Starting a look costs about this many. */
#define LOOK_OVERHEAD 32
#define CREDIT_PER_COST 2
#define REACH_FACTOR 4

/* These two bound the memory that a command of any size takes. */
#define WIDE_ENOUGH_ROWS 16384
#define MAX_BATCH_KEYS 100000

/* What is known of one key. */
typedef struct BatchKey
{
	SpanSet clear;
	PinScope pins; /* that were judged in the clear spans */
	int64 reach;   /* of the next wide look, to either side */
	int64 narrow_cost;
	int64 wide_cost;
	int64 credit;
} BatchKey;

/* A look for a lowering voids no tally, so others may get in beside the loads that it saw.  It cannot clear those. */
typedef struct BatchRule
{
	const Rule *rule;
	const TableDesc *desc;
	KeyMap *by_key;
} BatchRule;

/* What is known of the latest command to have been checked at one depth of triggers. */
typedef struct Batch
{
	CommandId command;
	SubTransactionId subtransaction; /* the newest in which it was used */
	MemoryContext context;			 /* NULL until a command has a second row */
	List *rules;
	int key_count;
} Batch;

/* By depth, in TopTransactionContext. */
static List *batches;

static void
batch_forget(Batch *batch)
{
	if (batch->rules != NIL)
		MemoryContextReset(batch->context);
	*batch = (Batch){.command = InvalidCommandId, .context = batch->context};
}

static Batch *
batch_at_this_depth(void)
{
	LOCAL_FCINFO(no_arguments, 0);
	int depth = DatumGetInt32(pg_trigger_depth(no_arguments));

	while (list_length(batches) <= depth)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

		batches = lappend(batches, palloc0(sizeof(Batch)));
		batch_forget(llast(batches));
		MemoryContextSwitchTo(caller);
	}
	return list_nth(batches, depth);
}

static void
at_transaction_event(XactEvent event, void *argument)
{
	batches = NIL;
	derivation_forget_batches();
}

/* A look may have counted on the claim, or on room, that the subtransaction made. */
static void
at_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction, SubTransactionId parent, void *argument)
{
	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;
	foreach_ptr (Batch, batch, batches)
		if (batch->subtransaction >= subtransaction)
			batch_forget(batch);
	derivation_forget_batches();
}

void
batch_watch(void)
{
	RegisterXactCallback(at_transaction_event, NULL);
	RegisterSubXactCallback(at_subtransaction_event, NULL);
}

static KeyMap *
keys_of(Batch *batch, const Rule *rule, const TableDesc *desc)
{
	BatchRule *keys;

	foreach_ptr (BatchRule, known, batch->rules)
		if (known->rule == rule && known->desc == desc)
			return known->by_key;
	keys = palloc(sizeof(BatchRule));
	*keys = (BatchRule){rule, desc, key_map_create(rule_key(rule), 8)};
	batch->rules = lappend(batch->rules, keys);
	return keys->by_key;
}

static BatchKey *
batch_key(Batch *batch, const KeyCheck *check)
{
	MemoryContext caller = MemoryContextSwitchTo(batch->context);
	KeyMap *keys = keys_of(batch, check->rule, check->desc);
	BatchKey *known = key_map_find(keys, check->key);

	if (known == NULL)
	{
		known = palloc0(sizeof(BatchKey));
		key_map_put(keys, key_copy(rule_key(check->rule), check->key), known);
		batch->key_count++;
	}
	MemoryContextSwitchTo(caller);
	return known;
}

static SpanSet
clear_spans_of_key(const KeyCheck *check, ReadView *view, Span span, PinScope pins)
{
	const KeyTimeline *kt = key_check_read(check, view, pins, span);

	return kt->blocking_xid == NO_XID && kt->hangs_on == NO_XID ? judge_clear_spans(&kt->timeline, span) : (SpanSet){0};
}

/* The span is clear as a whole or not at all.  There may be many keys, so none of their timelines is kept. */
static SpanSet
clear_spans_of_found_keys(const KeyCheck *check, ReadView *view, Span span, PinScope pins)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "resched key", ALLOCSET_DEFAULT_SIZES);
	KeyCheck one = *check;
	List *keys;
	SpanSet clear = {0};
	bool fits = true;

	one.growth = growth_everywhere(&pg_allocator, span);
	keys = check->find_keys(&one, view);
	for (int i = 0; fits && i < list_length(keys); i++)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		SpanSet of_key;

		one.key = list_nth(keys, i);
		one.versions.dimensions = dimensions_create(&pg_allocator);
		of_key = clear_spans_of_key(&one, view, span, pins);
		fits = span_set_contains(&of_key, span);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	if (fits)
		span_set_add(&pg_allocator, &clear, span);
	return clear;
}

/* Returns the cost. */
static int64
look_for_room(const KeyCheck *check, Span span, PinScope pins, SpanSet *clear)
{
	ReadView view = view_begin_in_flight();
	uint64 read_before = tuples_read;

	*clear = (check->find_keys != NULL ? clear_spans_of_found_keys : clear_spans_of_key)(check, &view, span, pins);
	view_end(&view);
	return (int64) (tuples_read - read_before) + LOOK_OVERHEAD;
}

static int64
times_reach_factor(int64 length)
{
	return Min(length, PG_INT64_MAX / REACH_FACTOR) * REACH_FACTOR;
}

static void
look_widely(const Batch *batch, const KeyCheck *check, BatchKey *known)
{
	Span hull = check->growth.hull;
	Span span;
	SpanSet clear;
	MemoryContext caller;

	if (known->reach == 0)
		known->reach = span_is_bounded(hull) ? times_reach_factor(hull.end / 2 - hull.start / 2 + 1) : USECS_PER_DAY;
	span = (Span){instant_shift(hull.start, -known->reach), instant_shift(hull.end, known->reach)};
	known->wide_cost = look_for_room(check, span, known->pins, &clear);
	known->credit -= known->wide_cost;
	if (known->wide_cost < Max(WIDE_ENOUGH_ROWS, known->narrow_cost * REACH_FACTOR))
		known->reach = times_reach_factor(known->reach);

	caller = MemoryContextSwitchTo(batch->context);
	for (int i = 0; i < clear.count; i++)
		span_set_add(&pg_allocator, &known->clear, clear.items[i]);
	MemoryContextSwitchTo(caller);
}

static bool
clears_check(Batch *batch, const KeyCheck *check)
{
	BatchKey *known = batch_key(batch, check);
	SpanSet clear;

	if (check->pins > known->pins)
	{
		known->pins = check->pins;
		known->clear.count = 0;
	}
	known->credit += known->narrow_cost * CREDIT_PER_COST;
	if (span_set_contains(&known->clear, check->growth.hull))
		return true;
	if (known->credit > known->wide_cost)
	{
		look_widely(batch, check, known);
		return span_set_contains(&known->clear, check->growth.hull);
	}
	known->narrow_cost = look_for_room(check, check->growth.hull, check->pins, &clear);
	return span_set_contains(&clear, check->growth.hull);
}

bool
batch_clears(const Change *change)
{
	Batch *batch = batch_at_this_depth();

	/* A command's first row may well be its only one. */
	if (change->command != batch->command || batch->key_count >= MAX_BATCH_KEYS)
	{
		batch_forget(batch);
		batch->command = change->command;
		return false;
	}
	if (batch->context == NULL)
		batch->context = AllocSetContextCreate(TopTransactionContext, "resched batch", ALLOCSET_DEFAULT_SIZES);
	batch->subtransaction = Max(batch->subtransaction, GetCurrentSubTransactionId());
	foreach_ptr (const KeyCheck, check, change->checks)
		if (!clears_check(batch, check))
			return false;
	return true;
}

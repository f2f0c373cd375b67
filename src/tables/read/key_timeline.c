/*
 * key_timeline.c
 *	  The timeline of one key under one rule, read from the tables.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "common/hashfn.h"
#include "utils/memutils.h"

#include "tables/read/key_timeline.h"
#include "util/pg_allocator.h"

/* The constant one, and a row of capacity. */
#define USUAL_BOUNDS 2

/* Only what is used of it is ever touched.  glibc keeps no block of 32 MB or more for the next call. */
#define FLEET_BLOCK_SIZE ((Size) 30 * 1024 * 1024)

typedef struct Unsettled
{
	Oid relid;
	int64 position;
	int64 successor;
	TransactionId xmin;
	TransactionId xmax;
	int entry;
	const struct Unsettled *next; /* its successor, if that was read */
	bool is_successor;
} Unsettled;

KeyTimeline *
key_timeline_create(const Rule *rule, const ReadView *view, Dimensions *dimensions, const Datum *key)
{
	KeyTimeline *kt = palloc0(sizeof(KeyTimeline) + rule->routine.state_size);

	kt->rule = rule;
	kt->view = view;
	kt->key = key;
	kt->timeline = timeline_empty(
		&pg_allocator, dimensions != NULL ? dimensions : dimensions_create(&pg_allocator), rule->bounding);
	kt->rule_state = kt + 1;
	return kt;
}

KeyTimeline
key_timeline_copy(const KeyTimeline *kt)
{
	KeyTimeline copy = *kt;

	copy.timeline = timeline_copy(&kt->timeline);
	copy.rule_state = memcpy(palloc(kt->rule->routine.state_size), kt->rule_state, kt->rule->routine.state_size);
	return copy;
}

static void
note_unsettled(KeyTimeline *kt, const RowVersion *version)
{
	kt->unsettled =
		array_reserve(&pg_allocator, kt->unsettled, kt->unsettled_count, &kt->unsettled_allocated, sizeof(Unsettled));
	kt->unsettled[kt->unsettled_count++] = (Unsettled){version->relid,
													   position_of(&version->tid),
													   position_of(&version->successor),
													   version->xmin,
													   version->xmax,
													   kt->timeline.entry_count,
													   NULL,
													   false};
}

Entry *
key_timeline_add_unmerged(KeyTimeline *kt, const RowVersion *version, Role role, Span span)
{
	Entry *entry = timeline_add(&kt->timeline, role, version->row_state, span);

	entry->xid = version->xid;
	return entry;
}

Entry *
key_timeline_add_entry(KeyTimeline *kt, const RowVersion *version, Role role)
{
	if (role == ROLE_LOAD && version->row_state == ROW_IN_FLIGHT && ItemPointerIsValid(&version->successor))
		note_unsettled(kt, version);
	return key_timeline_add_unmerged(kt, version, role, version->span);
}

bool
key_timeline_can_read(KeyTimeline *kt, const TableDesc *desc, const RowVersion *version, int column)
{
	if (!version->uncommitted || version_can_read(desc, version, column))
		return true;
	kt->blocking_xid = version->xid;
	return false;
}

static int
compare_unsettled(const void *a, const void *b)
{
	const Unsettled *one = a;
	const Unsettled *other = b;

	if (one->relid != other->relid)
		return COMPARE(one->relid, other->relid);
	return COMPARE(one->position, other->position);
}

static void
link_successors(Unsettled *versions, int count)
{
	qsort(versions, count, sizeof(Unsettled), compare_unsettled);
	for (Unsettled *old = versions; old < versions + count; old++)
	{
		Unsettled wanted = {.relid = old->relid, .position = old->successor};
		Unsettled *new = bsearch(&wanted, versions, count, sizeof(Unsettled), compare_unsettled);

		if (new != NULL &&new != old && !new->is_successor && TransactionIdEquals(new->xmin, old->xmax))
		{
			old->next = new;
			new->is_successor = true;
		}
	}
}

/* Only one version of a row can survive, so together they count as the largest. */
static void
merge_versions(KeyTimeline *kt)
{
	int count = kt->unsettled_count;
	int *entries;

	kt->unsettled_count = 0;
	if (count < 2)
		return;
	link_successors(kt->unsettled, count);
	entries = palloc(count * sizeof(int));
	for (const Unsettled *first = kt->unsettled; first < kt->unsettled + count; first++)
	{
		int length = 0;

		if (first->is_successor || first->next == NULL)
			continue;
		for (const Unsettled *version = first; version != NULL; version = version->next)
			entries[length++] = version->entry;
		timeline_take_largest(&kt->timeline, entries, length);
	}
}

static void
add_version(const TableDesc *desc, const RowVersion *version, void *state)
{
	KeyTimeline *kt = state;

	if (version->hangs_on != NO_XID)
		kt->hangs_on = version->hangs_on;
	if (!version->toasted_in_flight)
		desc->add_row(desc, version, kt);
	else if (version->xid != NO_XID)
		kt->blocking_xid = version->xid;
	else
		kt->timeline.lacks_baseline = true;
}

static Span
span_of_bounds(const TableDesc *bounds, const ReadView *view, Span span)
{
	return view->supply_ahead && bounds->supplies ? (Span){span.start, INSTANT_MAX} : span;
}

/* What bounds every key alike. */
static void
add_constant_bounds(KeyTimeline *kt)
{
	if (kt->rule->bounding == BOUNDED_BY_SUPPLY)
	{
		timeline_add(&kt->timeline, ROLE_SUPPLY, ROW_COMMITTED, SPAN_ALWAYS);
		timeline_hold(&kt->timeline, DIMENSION_OCCUPANCY, OCCUPANCY_WHOLE);
	}
	else if (kt->rule->bounds == NULL)
	{
		timeline_add(&kt->timeline, ROLE_CLOSED_LIMIT, ROW_COMMITTED, SPAN_ALWAYS);
		timeline_hold_all(&kt->timeline, CLASS_AMOUNT, kt->rule->constant);
	}
}

static void
expect_versions(int rows, void *state)
{
	timeline_expect(&((KeyTimeline *) state)->timeline, rows);
}

void
key_timeline_scan(KeyTimeline *kt, const TableDesc *desc, Selection selection)
{
	uint64 before = tuples_read;

	if (desc == kt->rule->loads && kt->only_unwritten)
		return;
	selection.expect = expect_versions;
	scan_table(desc, &selection, kt->view, add_version, kt);
	if (desc == kt->rule->loads)
		kt->loads_cost += tuples_read - before;
}

static void
read_table(KeyTimeline *kt, const TableDesc *desc, Span span)
{
	key_timeline_scan(
		kt,
		desc,
		(Selection){.key = kt->key, .key_count = Min(desc->key.count, rule_key(kt->rule)->count), .span = span});
}

void
key_timeline_read_timeless(KeyTimeline *kt)
{
	if (kt->rule->routine.read_timeless != NULL)
		kt->rule->routine.read_timeless(kt);
}

/* Where nothing limits load, it need not be read. */
static Span
span_of_loads(const Timeline *timeline, Span span)
{
	Span needed = SPAN_NEVER;

	if (timeline->bounding == BOUNDED_BY_SUPPLY)
		return span;
	for (int i = 0; i < timeline->entry_count; i++)
		needed = span_hull(needed, span_intersect(timeline->entries[i].span, span));
	return needed;
}

void
key_timeline_read_bounds(KeyTimeline *kt, Span span)
{
	add_constant_bounds(kt);
	if (kt->rule->bounds != NULL)
		read_table(kt, kt->rule->bounds, span_of_bounds(kt->rule->bounds, kt->view, span));
}

void
key_timeline_add_unwritten(KeyTimeline *kt)
{
	for (int i = 0; i < kt->unwritten_count; i++)
		add_version(kt->rule->loads, &kt->unwritten[i], kt);
}

static void
read_bounds_and_loads(KeyTimeline *kt, Span span)
{
	key_timeline_read_bounds(kt, span);
	if (!kt->view->unlimited_loads)
		span = span_of_loads(&kt->timeline, span);
	kt->loads_span = span;
	if (span_is_empty(span))
		return;
	read_table(kt, kt->rule->loads, span);
	key_timeline_add_unwritten(kt);
}

static Span
span_needed(const KeyTimeline *kt, Span span)
{
	return kt->rule->routine.span_needed == NULL ? span : kt->rule->routine.span_needed(kt, span);
}

void
key_timeline_finish_loads(KeyTimeline *kt)
{
	if (kt->rule->routine.finish_loads != NULL)
		kt->rule->routine.finish_loads(kt);
	merge_versions(kt);
}

void
key_timeline_read_span(KeyTimeline *kt, Span span)
{
	int entry_count = kt->timeline.entry_count;
	int holding_count = kt->timeline.holding_count;
	Span read;

	do
	{
		read = span;
		kt->timeline.entry_count = entry_count;
		kt->timeline.holding_count = holding_count;
		kt->unsettled_count = 0;
		(kt->rule->routine.read_span != NULL ? kt->rule->routine.read_span : read_bounds_and_loads)(kt, read);
		span = span_needed(kt, read);
	} while (!span_contains(read, span));
	key_timeline_finish_loads(kt);
}

KeyTimeline *
key_timeline_read(const Rule *rule, const ReadView *view, Dimensions *dimensions, const Datum *key, Span span)
{
	KeyTimeline *kt = key_timeline_create(rule, view, dimensions, key);

	key_timeline_read_timeless(kt);
	key_timeline_read_span(kt, span);
	return kt;
}

Xid
key_timeline_any_xid(const KeyTimeline *kt)
{
	for (int i = 0; i < kt->timeline.entry_count; i++)
		if (kt->timeline.entries[i].xid != NO_XID)
			return kt->timeline.entries[i].xid;
	return NO_XID;
}

KeyTimelines
key_timelines_create(const Rule *rule, const ReadView *view, Dimensions *dimensions, int expected)
{
	if (dimensions == NULL)
		dimensions = dimensions_create(&pg_allocator);
	return (KeyTimelines){rule, view, dimensions, key_map_create(rule_key(rule), expected), NIL, 0, 0, NULL};
}

KeyTimeline *
key_timelines_add(KeyTimelines *timelines, const Datum *key)
{
	KeyTimeline *kt = key_timeline_create(timelines->rule, timelines->view, timelines->dimensions, key);

	key_map_put(timelines->by_key, key, kt);
	timelines->list = lappend(timelines->list, kt);
	return kt;
}

/* NULL if its key is not wanted. */
static inline KeyTimeline *
timeline_of(KeyTimelines *timelines, const TableDesc *desc, const RowVersion *version)
{
	KeyTimeline *kt;

	/* The rows of a key tend to lie together. */
	if (timelines->last != NULL && key_equal(rule_key(timelines->rule), timelines->last->key, version->values))
		return timelines->last;
	kt = timelines->last = key_map_find(timelines->by_key, version->values);
	if (kt == NULL && timelines->parts > 0 && desc == timelines->rule->loads &&
		murmurhash32(key_hash(&desc->key, version->values)) % timelines->parts == timelines->part)
		return key_timelines_add(timelines, key_copy(rule_key(timelines->rule), version->values));
	return kt;
}

static void
add_to_timelines(const TableDesc *desc, const RowVersion *version, void *state)
{
	KeyTimelines *timelines = state;
	KeyTimeline *kt;

	/* If its key cannot be read, it may belong to any. */
	if (version->toasted_in_flight)
		foreach_ptr (KeyTimeline, member, timelines->list)
			add_version(desc, version, member);
	else if ((kt = timeline_of(timelines, desc, version)) != NULL)
		add_version(desc, version, kt);
}

/*
 * Rows of different keys are written far apart in memory.  With a page's timelines found first, the processor can
 * fetch all those places at once, instead of waiting for each in turn.
 */
static void
add_page_to_timelines(const TableDesc *desc, const RowVersion *const *versions, int count, void *state)
{
	KeyTimeline *found[MaxHeapTuplesPerPage];

	for (int i = 0; i < count; i++)
		if ((found[i] = versions[i]->toasted_in_flight ? NULL : timeline_of(state, desc, versions[i])) != NULL)
			prefetch(found[i], sizeof(KeyTimeline) + CACHE_LINE_SIZE);
	for (int i = 0; i < count; i++)
	{
		if (found[i] != NULL)
			timeline_prefetch(&found[i]->timeline);
		if (found[i] != NULL && desc->prefetch != NULL)
			desc->prefetch(found[i]);
	}
	for (int i = 0; i < count; i++)
	{
		if (found[i] != NULL)
			add_version(desc, versions[i], found[i]);
		else if (versions[i]->toasted_in_flight)
			add_to_timelines(desc, versions[i], state);
	}
}

/*
 * Reading a fleet is bound by how much memory it touches, so this does not round sizes up to a power of two.  One
 * large block is also what malloc keeps for the next call, where it would return several to the kernel.
 */
static MemoryContext
tight_context(void)
{
#if PG_VERSION_NUM >= 150000
	return GenerationContextCreate(CurrentMemoryContext, "resched accounts", 0, FLEET_BLOCK_SIZE, FLEET_BLOCK_SIZE);
#else
	return GenerationContextCreate(CurrentMemoryContext, "resched accounts", FLEET_BLOCK_SIZE);
#endif
}

/* Left to grow in step with each other, the timelines would leave as much memory behind as they keep. */
static void
expect_loads(int rows, void *state)
{
	const KeyTimelines *timelines = state;
	int entries = rows / Max(list_length(timelines->list), 1) + USUAL_BOUNDS;
	MemoryContext caller = MemoryContextSwitchTo(tight_context());

	if (timelines->rule->routine.expect_of_all != NULL)
		timelines->rule->routine.expect_of_all(timelines, entries);
	else
		foreach_ptr (KeyTimeline, member, timelines->list)
			timeline_expect(&member->timeline, entries);
	MemoryContextSwitchTo(caller);
}

/* The few that need more than the fleet's scans have read are read again by themselves. */
static void
finish_timeline(KeyTimeline *kt, Span span)
{
	add_constant_bounds(kt);
	kt->loads_span = span;
	if (!kt->needs_own_read && span_contains(span, span_needed(kt, span)))
		key_timeline_finish_loads(kt);
	else
		*kt = *key_timeline_read(kt->rule, kt->view, kt->timeline.dimensions, kt->key, span);
}

void
key_timelines_scan(KeyTimelines *timelines, const TableDesc *desc, Span span)
{
	Selection selection = {.span = span, .visit_page = add_page_to_timelines};

	if (desc == timelines->rule->loads && timelines->parts == 0)
		selection.expect = expect_loads;
	foreach_ptr (const KeyTimeline, member, desc->derived != NULL && timelines->parts == 0 ? timelines->list : NIL)
		selection.among = lappend(unconstify(List *, selection.among), unconstify(Datum *, member->key));

	/* A row of a supply with a shorter key belongs to several timelines. */
	if (desc->key.count < rule_key(timelines->rule)->count)
		foreach_ptr (KeyTimeline, member, timelines->list)
			read_table(member, desc, span);
	else
		scan_table(desc, &selection, timelines->view, add_to_timelines, timelines);
}

void
key_timelines_read(KeyTimelines *timelines, Span span)
{
	const Rule *rule = timelines->rule;

	key_timelines_scan(timelines, rule->loads, span);
	if (rule->routine.read_timeless_of_all != NULL)
		rule->routine.read_timeless_of_all(timelines);
	if (rule->bounds != NULL)
		key_timelines_scan(timelines, rule->bounds, span_of_bounds(rule->bounds, timelines->view, span));
	foreach_ptr (KeyTimeline, member, timelines->list)
		finish_timeline(member, span);
}

void
key_timelines_read_all(KeyTimelines *timelines, Span span, uint32 part, uint32 parts)
{
	timelines->part = part;
	timelines->parts = parts;
	key_timelines_read(timelines, span);
}

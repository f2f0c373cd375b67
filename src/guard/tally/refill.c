/*
 * refill.c
 *	  Setting a key's tallies from a scan.
 *
 * What it finds is for everybody, so it takes no change as not made, and its own transaction's as in flight.
 */
#include "postgres.h"

#include "common/int.h"
#include "datatype/timestamp.h"
#include "utils/memutils.h"

#include "guard/tally/consult.h"
#include "util/spi.h"

/* A scan that reads this many tuples for each that counts is mostly waste. */
#define WASTEFUL_FACTOR 8

typedef struct Refill
{
	const Consultation *consultation;
	const Line **lines;
	int *dimensions; /* of each line */
	int count;
	int64 margin;
	bool is_done;
} Refill;

/* What a booking holds of a device depends on the others there, and beside a failed one so do its totals. */
bool
tallies_suit(const KeyTimeline *kt)
{
	const Timeline *timeline = &kt->timeline;

	for (int i = 0; i < timeline->holding_count; i++)
		if (dimension_class(timeline->dimensions, timeline->holdings[i].dimension) == CLASS_PIN)
			return false;
	return timeline->failures == NULL && !key_timeline_is_uncertain(kt) && !span_is_empty(kt->loads_span);
}

/* Those that are both unsettled and in the store. */
static Refill
choose_lines(const Consultation *consultation)
{
	Refill refill = {.consultation = consultation,
					 .lines = palloc(consultation->line_count * sizeof(Line *)),
					 .dimensions = palloc(consultation->line_count * sizeof(int))};

	for (const Line *line = consultation->lines; line < consultation->lines + consultation->line_count; line++)
	{
		if (line->copy.birth == 0 || !bms_is_member(line->dimension, consultation->unsettled))
			continue;
		refill.lines[refill.count] = line;
		refill.dimensions[refill.count++] = line->dimension;
	}
	return refill;
}

/* A margin stays within the times that every type of window has. */
static Span
with_margin(Span span, int64 margin)
{
	Span wider = span_shift(span, (Span){-margin, margin});

	return span_hull(span, span_intersect(wider, (Span){MIN_TIMESTAMP, END_TIMESTAMP - USECS_PER_DAY}));
}

/*
 * Rows that do not count, such as lapsed holds, may be long, and would be read again for each new stretch of time.  So
 * while they are most of the work, each refill covers more time than the last.  A quota's budgets grow with the time.
 */
static int64
next_margin(const KeyTimeline *kt, Span span)
{
	int64 length;

	if (kt->rule->kind == RULE_QUOTA || key_timeline_cost(kt) < (int64) WASTEFUL_FACTOR * kt->timeline.entry_count ||
		pg_sub_s64_overflow(span.end, span.start, &length))
		return 0;
	return length;
}

static const KeyTimeline *
scan_loads(const KeyCheck *check, Span span, const int *dimensions, int count)
{
	ReadView view = view_begin_in_flight();
	Bitmapset *wanted = NULL;
	const KeyTimeline *kt;

	for (int i = 0; i < count; i++)
		wanted = bms_add_member(wanted, dimensions[i]);
	view.dimensions = wanted;
	view.as_another = true;
	kt = key_check_read(check, &view, PINS_NONE, span);
	view_end(&view);
	return kt;
}

static Instant
first_lapse(const Timeline *timeline)
{
	Instant first = INSTANT_MAX;

	for (const Entry *entry = timeline->entries; entry < timeline->entries + timeline->entry_count; entry++)
		if (entry->row_state == ROW_COMMITTED)
			first = Min(first, entry->expires);
	return first;
}

static void
refill_lines(void *state)
{
	Refill *refill = state;
	const Consultation *consultation = refill->consultation;
	Span span = with_margin(consultation->check->growth.hull, refill->margin);
	const KeyTimeline *kt = scan_loads(consultation->check, span, refill->dimensions, refill->count);
	TallyCopy fresh = {
		.cost = key_timeline_cost(kt), .margin = next_margin(kt, span), .lapses = first_lapse(&kt->timeline)};
	const Tally *tallies;

	if (!tallies_suit(kt))
		return;
	tallies = tallies_of_timeline(&kt->timeline, kt->loads_span, refill->dimensions, refill->count);
	for (int i = 0; i < refill->count; i++)
	{
		fresh.tally = tallies[i];
		store_refill(&refill->lines[i]->name, &consultation->era, &refill->lines[i]->copy, fresh, kt->loads_span);
	}
	refill->is_done = true;
}

/* The rows in the margin are nothing to the change, so one that cannot be read must not fail it. */
static void
refill_widely_first(Refill *refill)
{
	ErrorData *error;

	refill->margin = refill->lines[0]->copy.margin;
	error = refill->margin == 0 ? NULL : attempt(refill_lines, refill, true);
	if (error != NULL && !error_is_about_data(error))
		ReThrowError(error);
	refill->margin = 0;
	if (!refill->is_done)
		refill_lines(refill);
}

bool
tallies_refill(const Consultation *consultation)
{
	Refill refill = choose_lines(consultation);
	MemoryContext scratch;
	MemoryContext caller;

	if (refill.count == 0 || !era_is_quiet(consultation->check->rule))
		return false;
	scratch = AllocSetContextCreate(CurrentMemoryContext, "resched refill", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(scratch);
	refill_widely_first(&refill);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return true;
}

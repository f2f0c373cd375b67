/*
 * tally.c
 *	  Bounds on the load of one dimension through all of time, in few stretches.
 */
#include "algo/timeline/tally.h"

#include "algo/timeline/sweep.h"

/* What an overlay leaves free, so that debits can split stretches. */
#define SPARE_STRETCHES 128

/* The stretch that has the instant. */
static int
find(const Tally *tally, Instant instant)
{
	int low = 0;
	int high = tally->count - 1;

	while (low < high)
	{
		int middle = (low + high + 1) / 2;

		if (tally->stretches[middle].start <= instant)
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

static Span
span_of(const Tally *tally, int i)
{
	return (Span){tally->stretches[i].start, i + 1 < tally->count ? tally->stretches[i + 1].start : INSTANT_MAX};
}

static void
split(Tally *tally, Instant instant)
{
	int i = find(tally, instant);
	Stretch *stretch = &tally->stretches[i];

	if (instant == stretch->start || instant == INSTANT_MAX || stretch->most == LOAD_UNKNOWN ||
		tally->count == tally->allocated)
		return;
	memmove(stretch + 1, stretch, (tally->count++ - i) * sizeof(Stretch));
	stretch[1].start = instant;
}

void
tally_debit(Tally *tally, Span span, Amount amount)
{
	if (span_is_empty(span) || amount <= 0)
		return;
	split(tally, span.start);
	split(tally, span.end);
	for (int i = find(tally, span.start); i < tally->count && tally->stretches[i].start < span.end; i++)
		tally->stretches[i].most += amount_min(amount, LOAD_UNKNOWN - tally->stretches[i].most);
}

/* A stretch that starts where the last one does replaces it. */
static void
append(const Allocator *alloc, Tally *tally, Stretch stretch)
{
	if (stretch.start == INSTANT_MAX)
		return;
	if (tally->count > 0 && tally->stretches[tally->count - 1].start == stretch.start)
		tally->count--;
	if (tally->count > 0 && tally->stretches[tally->count - 1].most == stretch.most &&
		tally->stretches[tally->count - 1].least == stretch.least)
		return;
	tally->stretches = array_reserve(alloc, tally->stretches, tally->count, &tally->allocated, sizeof(Stretch));
	tally->stretches[tally->count++] = stretch;
}

static void
append_unknown(const Allocator *alloc, Tally *tally, Instant start)
{
	append(alloc, tally, (Stretch){start, LOAD_UNKNOWN, 0});
}

static bool
is_edge_of_known(const Tally *tally, int i)
{
	return (tally->stretches[i].most == LOAD_UNKNOWN) != (tally->stretches[i - 1].most == LOAD_UNKNOWN);
}

/* Which neighbours become one stretch. */
typedef struct Merging
{
	int run;
	bool keeps_edges; /* since what is merged with the unknown is lost */
} Merging;

/* Appends what the source has during the span. */
static void
append_part(const Allocator *alloc, Tally *tally, const Tally *source, Span span, Merging merging)
{
	int end = span_is_empty(span) ? 0 : find(source, span.end - 1) + 1;

	for (int i = find(source, span.start); i < end;)
	{
		Stretch stretch = source->stretches[i];
		int limit = i + merging.run < end ? i + merging.run : end;

		while (++i < limit && !(merging.keeps_edges && is_edge_of_known(source, i)))
		{
			stretch.most = amount_max(stretch.most, source->stretches[i].most);
			stretch.least = amount_min(stretch.least, source->stretches[i].least);
		}
		stretch.start = stretch.start > span.start ? stretch.start : span.start;
		append(alloc, tally, stretch);
	}
}

static Tally
merged_within(const Allocator *alloc, const Tally *tally, Span span, int merged)
{
	Tally part = {0};

	append_unknown(alloc, &part, INSTANT_MIN);
	if (span_is_empty(span))
		return part;
	append_part(alloc, &part, tally, span, (Merging){merged, false});
	append_unknown(alloc, &part, span.end);
	return part;
}

Tally
tally_within(const Allocator *alloc, const Tally *tally, Span span)
{
	return merged_within(alloc, tally, span, 1);
}

Tally
tally_summary(const Allocator *alloc, const Tally *tally, Span span)
{
	return merged_within(alloc, tally, span, tally->count);
}

/* How many stretches must be merged into each, if that many are to go into the space. */
static int
merged_to_fit(int count, int space)
{
	return (count + space - 1) / space;
}

/* Each edge that is kept may cost a stretch. */
static Merging
merging_to_fit(const Tally *tally, int count, int space)
{
	int edges = 0;

	if (count <= space)
		return (Merging){1, false};
	for (int i = 1; i < tally->count; i++)
		edges += is_edge_of_known(tally, i);
	if (edges > space / 2)
		return (Merging){merged_to_fit(count, space), false};
	return (Merging){merged_to_fit(count, space - edges), true};
}

/* What has not been read for longest has been merged most often, so the detail stays where it is used. */
Tally
tally_overlay(const Allocator *alloc, const Tally *old, const Tally *fresh, Span span)
{
	int kept = old->count - (find(old, span.end - 1) - find(old, span.start)) + 1;
	Merging merging = merging_to_fit(old, kept, MAX_STRETCHES - SPARE_STRETCHES - fresh->count);
	Tally both = {0};

	append_part(alloc, &both, old, (Span){INSTANT_MIN, span.start}, merging);
	append_part(alloc, &both, fresh, span, (Merging){1, false});
	append_part(alloc, &both, old, (Span){span.end, INSTANT_MAX}, merging);
	return both;
}

void
tally_forget_least(Tally *tally)
{
	for (int i = 0; i < tally->count; i++)
		tally->stretches[i].least = 0;
}

/* Maintenance takes no more than there is, so it proves nothing to be full. */
static Stretch
stretch_of_level(Instant start, const Level *level)
{
	return (Stretch){start,
					 amount_min(level->load[ROW_COMMITTED] + level->load[ROW_IN_FLIGHT], LOAD_UNKNOWN),
					 level->load[ROW_COMMITTED] - level->blocked[ROW_COMMITTED]};
}

Tally *
tallies_of_timeline(const Timeline *timeline, Span span, const int *dimensions, int count)
{
	const Allocator *alloc = timeline->alloc;
	Tally *tallies = allocate_zeroed(alloc, count, sizeof(Tally));
	Sweep sweep = sweep_begin(timeline, span);

	while (sweep_next(&sweep))
		for (int i = 0; i < count; i++)
			append(alloc, &tallies[i], stretch_of_level(sweep.span.start, &sweep.levels[dimensions[i]]));
	for (int i = 0; i < count; i++)
		tallies[i] = merged_within(alloc, &tallies[i], span, merged_to_fit(tallies[i].count, MAX_FRESH_STRETCHES));
	return tallies;
}

static void
enter(Timeline *timeline, RowState row_state, Span span, int dimension, Amount amount)
{
	if (span_is_empty(span) || amount <= 0)
		return;
	timeline_add(timeline, ROLE_LOAD, row_state, span);
	timeline_hold(timeline, dimension, amount);
}

void
tally_enter_most(const Tally *tally, Span span, int dimension, Timeline *timeline)
{
	for (int i = 0; i < tally->count; i++)
		enter(timeline, ROW_OWN_INSERT, span_intersect(span_of(tally, i), span), dimension, tally->stretches[i].most);
}

void
tally_enter_least(const Tally *tally, Span span, int dimension, Timeline *timeline)
{
	for (int i = 0; i < tally->count; i++)
		enter(timeline, ROW_COMMITTED, span_intersect(span_of(tally, i), span), dimension, tally->stretches[i].least);
}

bool
tally_exceeds(const Tally *lower, const Tally *upper)
{
	for (int i = 0; i < lower->count; i++)
	{
		Span span = span_of(lower, i);

		for (int j = find(upper, span.start); j < upper->count && upper->stretches[j].start < span.end; j++)
			if (lower->stretches[i].least > upper->stretches[j].most)
				return true;
	}
	return false;
}

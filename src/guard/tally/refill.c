/*
 * refill.c
 *	  Setting a key's tallies from a scan.
 *
 * What it finds is for everybody, so it takes no change as not made, and its own transaction's as in flight.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "guard/tally/consult.h"

/* Those that are both unsettled and in the store. */
static int
choose_lines(const Consultation *consultation, const Line **lines, int *dimensions)
{
	int count = 0;

	for (const Line *line = consultation->lines; line < consultation->lines + consultation->line_count; line++)
	{
		if (line->copy.birth == 0 || !bms_is_member(line->dimension, consultation->unsettled))
			continue;
		lines[count] = line;
		dimensions[count++] = line->dimension;
	}
	return count;
}

static const KeyTimeline *
scan_loads(const KeyCheck *check, const int *dimensions, int count)
{
	ReadView view = view_begin_in_flight();
	Bitmapset *wanted = NULL;
	const KeyTimeline *kt;

	for (int i = 0; i < count; i++)
		wanted = bms_add_member(wanted, dimensions[i]);
	view.dimensions = wanted;
	view.as_another = true;
	kt = key_check_read(check, &view, PINS_NONE, check->growth.hull);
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
refill_lines(const Consultation *consultation, const Line **lines, const int *dimensions, int count)
{
	const KeyTimeline *kt = scan_loads(consultation->check, dimensions, count);
	TallyCopy fresh = {.cost = key_timeline_cost(kt), .lapses = first_lapse(&kt->timeline)};
	const Tally *tallies;

	if (key_timeline_is_uncertain(kt) || span_is_empty(kt->loads_span))
		return;
	tallies = tallies_of_timeline(&kt->timeline, kt->loads_span, dimensions, count);
	for (int i = 0; i < count; i++)
	{
		fresh.tally = tallies[i];
		store_refill(&lines[i]->name, &consultation->era, &lines[i]->copy, fresh, kt->loads_span);
	}
}

bool
tallies_refill(const Consultation *consultation)
{
	const Line **lines = palloc(consultation->line_count * sizeof(Line *));
	int *dimensions = palloc(consultation->line_count * sizeof(int));
	int count = choose_lines(consultation, lines, dimensions);
	MemoryContext scratch;
	MemoryContext caller;

	if (count == 0 || !era_is_quiet(consultation->check->rule))
		return false;
	scratch = AllocSetContextCreate(CurrentMemoryContext, "resched refill", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(scratch);
	refill_lines(consultation, lines, dimensions, count);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return true;
}

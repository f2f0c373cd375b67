/*
 * hint.c
 *	  Finding a later window for a row that was refused.
 *
 * A window is named only if the same row would be accepted there.
 */
#include "postgres.h"

#include "utils/rel.h"

#include "algo/gpu/repin.h"
#include "guard/booking/assign_devices.h"
#include "guard/booking/rehearse.h"
#include "guard/change/wording.h"
#include "guard/check/hint.h"
#include "placement/earliest.h"
#include "tables/builtin/acl.h"
#include "tables/constraint/user_rules.h"

/* The search gives up after this many rows, so that refusing stays cheap. */
#define HINT_ROW_LIMIT 2000

static bool
give_up(Quest *quest)
{
	quest->rows_left = -1;
	return false;
}

/* The search knows nothing of the writer's own pins, of cores, or of the stored request. */
static bool
would_accept_as(Completion completion, const Change *change, Booking booking, Span span, const Reading *reading)
{
	Rehearsal rehearsal = {.booking = booking, .counts_quotas = true};
	Booking old;

	rehearsal.booking.span = span;
	rehearsal.booking.has_demand &= !completion.chose_demand;
	if (change->old_row != NULL)
	{
		old = booking_from_slot(builtin_rules(), change->old_row);
		rehearsal.old = &old;
	}
	if (completion.chose_pins)
		rehearsal.booking.pins = rehearsal.old == NULL ? NO_RESOURCES : old.pins;
	return rehearse(&rehearsal, reading);
}

/* If it is not known what the writer gave, the window must suit the booking either way. */
static bool
would_accept_booking(const Change *change, Booking booking, Span span, const Reading *reading)
{
	Completion completion;

	if (recall_completion(booking.id, &completion))
		return would_accept_as(completion, change, booking, span, reading);
	return would_accept_as((Completion){false, false}, change, booking, span, reading) &&
		   would_accept_as((Completion){true, booking.exclusive}, change, booking, span, reading);
}

static bool
brought_pins(const Subject *subject)
{
	Completion completion;

	return recall_completion(subject_new_entry(subject)->id, &completion) && !completion.chose_pins;
}

static bool
opening_for_booking(const Change *change, Reading *reading, Quest *quest, Span *found)
{
	const Builtin *builtin = builtin_rules();
	Booking booking = booking_from_slot(builtin, change->new_row);
	Wish wish = {.demand = booking.demand,
				 .exclusive = booking.exclusive,
				 .models = booking.models,
				 .cards = pins_card_count(booking.pins),
				 .owner = booking.owner};
	Inquiry inquiry = inquiry_begin(reading, &wish);

	if (!may_see_figures(&builtin->instances, reading, &booking.instance))
		return give_up(quest);

	/* A demand that we would not spread over cards came with its own pins. */
	if (inquiry.ask.card_status != CARDS_OK)
		inquiry.ask.cards = (CardRequest){0};
	inquiry.ask.card_status = CARDS_OK;
	if (!inquiry_opening(&inquiry, booking.instance, quest, found))
		return false;
	return found->start == quest->within.start || would_accept_booking(change, booking, *found, reading) ||
		   give_up(quest);
}

static Duration
duration_of(Span span)
{
	Duration duration = {0};

	if (span.end == INSTANT_MAX || __builtin_sub_overflow(span.end, span.start, &duration.microseconds))
		duration.microseconds = PG_INT64_MAX;
	return duration;
}

/* Moves "delay" on to the least by which the row must be put off to fit under one of its table's constraints. */
static bool
delay_under_rule(const Change *change, const Rule *rule, const Reading *reading, Quest *quest, int64 *delay)
{
	Version row;
	const Subject *subject;
	const Entry *entry;
	Ask ask = {0};
	Quest own = *quest;
	Span found;

	if (!change_version(change, rule->loads, STANDING_ADDED, &row))
		return true;
	subject = subject_of_load(rule, &row, NULL);
	if (subject->growth.count == 0)
		return true;
	if (!may_see_figures(rule, reading, subject->key) || row.span.start == INSTANT_MIN)
		return give_up(quest);
	entry = subject_new_entry(subject);
	ask.holdings = palloc(entry->count * sizeof(Holding));
	for (int i = 0; i < entry->count; i++)
		if (entry_holdings(&subject->versions, entry)[i].amount > 0)
			ask.holdings[ask.count++] = entry_holdings(&subject->versions, entry)[i];

	own.duration = duration_of(row.span);
	own.within.start = instant_shift(row.span.start, *delay);
	if (!table_opening(rule, reading, subject->key, &ask, subject->versions.dimensions, &own, &found))
		return own.rows_left < 0 && give_up(quest);
	quest->rows_left = own.rows_left;
	*delay = found.start - row.span.start;
	return true;
}

/* A window that has a column in common with the refused one moves with it. */
static bool
moves_with(const Definition *one, const Definition *other)
{
	return one->starts == other->starts ||
		   (one->ends != 0 && (one->ends == other->ends || one->ends == other->starts)) || one->starts == other->ends;
}

/* The constraints take turns at putting the row off, until they agree. */
static bool
opening_for_row(const Change *change, const Rule *refusing, const Reading *reading, Quest *quest, Span *found)
{
	List *rules = table_rules(refusing->loads->relid);
	int64 delay = 0;
	int64 tried;
	ListCell *cell;

	do
	{
		tried = delay;
		foreach (cell, rules)
			if (moves_with(((const Rule *) lfirst(cell))->definition, refusing->definition) &&
				!delay_under_rule(change, lfirst(cell), reading, quest, &delay))
				return false;
	} while (delay != tried);
	found->start = quest->within.start + delay;
	return true;
}

const char *
hint_of_opening(const Change *change, const Subject *subject, Reading *reading, bool on_pin)
{
	bool is_booking = subject->rule->kind != RULE_TABLE;
	Span span = subject_new_entry(subject)->span;
	Quest quest = {duration_of(span), {span.start, INSTANT_MAX}, OUTLOOK_SETTLED, HINT_ROW_LIMIT};
	Span found = span;
	bool opens;

	if (span.start == INSTANT_MIN)
		return "Ask for less, or make room.";
	reading->ignored_relid = change->marks.relid;
	reading->ignored_tid = *change->marks.added;
	opens = is_booking ? opening_for_booking(change, reading, &quest, &found)
					   : opening_for_row(change, subject->rule, reading, &quest, &found);
	if (opens && found.start != span.start)
		return psprintf("The earliest window that fits starts at %s.",
						instant_to_cstring(span_as_written(subject->rule, found).start, rule_time_type(subject->rule)));
	if (!opens && quest.rows_left >= 0)
		return "No later window fits either. Ask for less.";
	if (on_pin && brought_pins(subject))
		return "Pin other devices, or leave \"pins\" out to have cards chosen.";
	return is_booking ? "Ask for less, or find another window with resched.earliest()."
					  : "Ask for less, or find another window with resched.first_opening().";
}
